"""Combinations of keys that no learner can honour."""

from collections.abc import Iterator, Mapping
from typing import Any

from tcservice.errors import UsageError

# Members are combined on one set of folds, and labels are decided once, from the combined scores.
_SHARED = ("folds", "seed", "single_label", "calibration", "text.source", "threshold.", "ensemble.", "em.")


def check(flat: Mapping[str, Any]) -> None:
    for problem in _problems(flat):
        raise UsageError(problem)


def check_member(member: Mapping[str, Any]) -> None:
    for name in member:
        if name.startswith(_SHARED):
            raise UsageError(f"{name} is common to all members. Set it in the recipe itself.")


def _problems(flat: Mapping[str, Any]) -> Iterator[str]:
    learner = flat["learner"]
    from_text = flat["text.source"] == "text"
    if learner == "multinomial" and not flat["single_label"]:
        yield "learner=multinomial gives each document one category. Set single_label=true, or learner=blr."
    if learner == "multinomial" and flat["prior.family"] == "corrected_elastic":
        yield "The corrected elastic net rescales binary models. Set prior.family=elastic, or learner=blr."
    if learner == "multinomial" and flat["class_weight"] not in ("none", "balanced"):
        yield "The multinomial model has no one positive class to weigh. Set class_weight=balanced or none."
    if learner == "naive_bayes" and flat["latent.method"] == "lsi":
        yield "Naive Bayes cannot take LSI's negative features. Set latent.method=clusters or none."
    if flat["text.chars"] == 1:
        yield "text.chars takes 0 for none, or a length from 2 to 8. The usual one is 5."
    if from_text and not (flat["text.ngrams"] or flat["text.chars"] or _has_concepts(flat)):
        yield "This recipe has no terms. Set text.ngrams=1, text.chars=5, or text.concepts=true with MeSH."
    if flat["knowledge.words"] != "none" and flat["mesh"] == "off":
        yield "knowledge.words takes its words from MeSH. Set mesh=auto, or knowledge.words=none."
    if flat["mesh"] == "required" and not from_text:
        yield "Given features have no text in which to find MeSH terms. Set mesh=off."
    if flat["latent.method"] != "none" and not flat["latent.keep_terms"]:
        yield from _without_terms(flat)
    if flat["em.form"] == "safe" and flat["em.weight"] != 1 and not _takes_weights(flat):
        yield "This learner gives every document the same weight. Set em.weight=1, or em.form=classic."
    if flat["selection.criterion"] != "none" and _shares_features(flat):
        yield (
            "Selection is per category, but k nearest neighbours and kernel SVMs compare documents once for "
            "all categories. Set selection.criterion=none, or use a linear learner."
        )


def _without_terms(flat: Mapping[str, Any]) -> Iterator[str]:
    if flat["knowledge.words"] != "none" or flat["knowledge.terms"]:
        yield "Priors on terms need the terms as features. Set latent.keep_terms=true."


def _has_concepts(flat: Mapping[str, Any]) -> bool:
    return bool(flat["text.concepts"] and flat["mesh"] != "off")


def _takes_weights(flat: Mapping[str, Any]) -> bool:
    is_linear_svm = flat["learner"] == "svm" and flat["svm.kernel"] == "linear"
    return bool(flat["learner"] in ("blr", "multinomial") or is_linear_svm)


def _shares_features(flat: Mapping[str, Any]) -> bool:
    return bool(flat["learner"] == "knn" or (flat["learner"] == "svm" and flat["svm.kernel"] != "linear"))
