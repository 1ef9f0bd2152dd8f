"""The presets beside scikit-learn's linear SVMs on LitCovid, two triage sets and a long tail of headings."""

from collections import defaultdict
from collections.abc import Sequence

from benchmarks import corpora
from benchmarks.accuracy import COLUMNS, preset_outcomes
from benchmarks.common import print_table
from benchmarks.corpora import Corpus
from benchmarks.peers import figures, peer_outcomes, pooled


def compare(splits: Sequence[Corpus]) -> None:
    """The test documents of all the splits are scored together."""
    outcomes = defaultdict(list)
    for corpus in splits:
        for name, outcome in (*peer_outcomes(corpus), *preset_outcomes(corpus)):
            outcomes[name].append(outcome)
    rows = ([name, *figures(pooled(each))] for name, each in outcomes.items())
    print_table(splits[0].name, ["Model", *COLUMNS], rows)


def main() -> None:
    thirds = range(corpora.THIRDS)
    compare([corpora.litcovid(third) for third in thirds])
    for name in ("Bannach-Brown", "Nagtegaal"):
        compare([corpora.triage(name, third) for third in thirds])
    compare([corpora.long_tail()])
