"""The learning curve on Ohsumed: the presets and a linear SVM, trained on parts of the labels."""

from benchmarks import corpora
from benchmarks.accuracy import preset_outcomes
from benchmarks.common import print_table
from benchmarks.peers import figures, peer_outcomes

MEASURES = {"Macro-F1": "macro_f1", "Macro break-even point": "macro_break_even"}


def main() -> None:
    curve = {}
    for parts in (30, 10, 3):
        corpus = corpora.ohsumed().with_share(parts)
        peers = [(name, each) for name, each in peer_outcomes(corpus, ["L2", "L1"]) if "tuned" in name]
        outcomes = [*peers, *preset_outcomes(corpus)]
        curve[len(corpus.train)] = {name: figures(each, list(MEASURES.values())) for name, each in outcomes}
    for at, title in enumerate(MEASURES):
        rows = ([name, *(point[name][at] for point in curve.values())] for name, _ in outcomes)
        print_table(f"{title} by training documents", ["Model", *(f"{size:,}" for size in curve)], rows)
