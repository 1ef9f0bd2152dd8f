"""CPU time to train on Ohsumed, and to go from text to labels, beside scikit-learn."""

import time
from collections.abc import Callable
from dataclasses import replace

from benchmarks import corpora
from benchmarks.common import cpu_seconds, print_table
from benchmarks.corpora import Corpus
from benchmarks.peers import fit_svms, peer_outcomes, tfidf
from tcservice.model import storage
from tcservice.model.train import train
from tcservice.recipe import Recipe
from tcservice.recipe.presets import preset


def main() -> None:
    corpus = corpora.ohsumed()
    night = [record for record in corpora.records(corpora.UPDATE) if record.title or record.abstract]
    titles, abstracts = [each.title for each in night], [each.abstract for each in night]
    texts = [f"{title} {abstract}" for title, abstract in zip(titles, abstracts, strict=True)]

    words = tfidf()
    weights, intercepts = fit_svms(words.fit_transform(corpus.train.texts), corpus.train.labels, "L2")
    peer = cpu_seconds(lambda: words.transform(texts) @ weights + intercepts > 0, warm_up=False)
    untested = replace(corpus, test=corpus.with_share(1000).train)
    training = _once(lambda: list(peer_outcomes(untested, ["L2"])))
    rows = [["scikit-learn TF-IDF + LinearSVC, tuned", training, round(len(texts) / peer), None, 1.0]]

    recipes = {
        "`svmlight` (words only)": preset("svmlight"),
        "`default`, no MeSH": preset("default").with_values({"mesh": "off"}),
        "`default`, MeSH": preset("default"),
        "`best`, MeSH": preset("best"),
    }
    for name, recipe in recipes.items():
        training, first, later = _times(recipe, corpus, titles, abstracts)
        rows.append([name, training, round(len(texts) / later), round(len(texts) / first), peer / later])
    header = ["Model", "Training (s)", "Documents/s", "Documents/s, just loaded", "Times scikit-learn"]
    print_table(f"Training with 5-fold thresholds, and labelling {len(texts):,} new records", header, rows)


def _times(recipe: Recipe, corpus: Corpus, titles: list[str], abstracts: list[str]) -> tuple[float, ...]:
    """Training; the first labelling by a loaded model, which has met no word yet; and later ones."""
    # A small run first, so that loading compiled code and indexing MeSH are not counted.
    train(recipe, corpus.with_share(100).training_set(corpora.mesh())).model.predict(
        titles[:99], abstracts[:99]
    )
    start = time.process_time()
    trained = train(recipe, corpus.training_set(corpora.mesh())).model
    training = time.process_time() - start
    model = storage.load(storage.dump(trained))
    first = _once(lambda: model.predict(titles, abstracts))
    return training, first, cpu_seconds(lambda: model.predict(titles, abstracts), warm_up=False)


def _once(work: Callable[[], object]) -> float:
    return cpu_seconds(work, repeats=1, warm_up=False)
