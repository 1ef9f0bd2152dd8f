"""From text to scores: the members of a model and how their scores are combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tcservice.model import predictors
from tcservice.model.data import CountSource
from tcservice.model.linear import Linear
from tcservice.model.predictors import Predictor
from tcservice.model.vectorizer import Vectorizer
from tcservice.text.analyzer import Analyzer
from tcservice.text.counts import as_csr

Scores = NDArray[np.float32]  # (n, k)

_BLOCK = 2000  # documents; their vectors stay small and near the processor


@dataclass(frozen=True, eq=False)
class Member:
    vectorizer: Vectorizer
    predictor: Predictor

    def score(self, counts: csr_array) -> Scores:
        return self.predictor.score(self.vectorizer.transform(counts)).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Scorer:
    members: tuple[Member, ...]

    @property
    def analyzers(self) -> list[Analyzer]:
        return list(
            {each.vectorizer.analyzer.fingerprint: each.vectorizer.analyzer for each in self.members}.values()
        )

    def score(self, titles: Sequence[str], abstracts: Sequence[str]) -> Scores:
        if len(titles) != len(abstracts):
            raise ValueError(f"{len(titles)} titles for {len(abstracts)} abstracts")
        blocks = [slice(at, at + _BLOCK) for at in range(0, max(len(titles), 1), _BLOCK)]
        return np.vstack([self._score(lambda each: each.count(titles[at], abstracts[at])) for at in blocks])  # noqa: B023

    def score_counts(self, source: CountSource) -> Scores:
        """The same scores, from counts that were made earlier."""
        counts = {analyzer.fingerprint: source(analyzer) for analyzer in self.analyzers}
        return self._score(lambda each: counts[each.analyzer.fingerprint].over(each.terms))

    def score_nothing(self) -> Scores:
        """(1, k): the scores of a document with no known term."""
        return self._score(lambda each: as_csr(np.empty(0), np.empty(0), np.zeros(2), len(each.terms)))

    @property
    def is_linear(self) -> bool:
        return all(isinstance(each.predictor, Linear) and not each.predictor.softmax for each in self.members)

    def shares(self, category: int) -> list[float]:
        """How much of each member's score is in the category's combined score."""
        return [1 / len(self.members)] * len(self.members)

    def combine(self, scores: Sequence[Scores]) -> Scores:
        return scores[0] if len(scores) == 1 else sum(scores[1:], scores[0]) / np.float32(len(scores))

    def _score(self, count: Callable[[Vectorizer], csr_array]) -> Scores:
        return self.combine([member.score(count(member.vectorizer)) for member in self.members])

    def to_state(self) -> dict[str, Any]:
        members = [
            {"vectorizer": each.vectorizer.to_state(), "predictor": predictors.to_state(each.predictor)}
            for each in self.members
        ]
        return {"members": members}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        members = [
            Member(Vectorizer.from_state(each["vectorizer"]), predictors.from_state(each["predictor"]))
            for each in state["members"]
        ]
        return cls(tuple(members))
