"""A design, as it is stored with an experiment."""

from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tcservice.recipe.keys import show
from tcservice.stats import fractions
from tcservice.stats.factors import Factor, full_factorial

# auto: the test split where the corpus has one, as in `evaluate`.
MeasuredOn = Literal["auto", "test", "cross-validation"]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Level(_Value):
    label: bool | int | float | str
    values: dict[str, Any]  # recipe keys, and perhaps "preset"

    @property
    def name(self) -> str:
        return show(self.label)


class DesignFactor(_Value):
    name: str
    levels: tuple[Level, ...]


class Replicate(_Value):
    seed: int | None  # None: the recipe's own
    fold: int | None  # the part of the training documents that is held out, from 0


class Design(_Value):
    description: str
    common: dict[str, Any]  # "preset" and the recipe keys that all cells start from
    factors: tuple[DesignFactor, ...]
    generators: tuple[str, ...]  # none: the full factorial
    seeds: tuple[int, ...]
    folds: int | None
    corpora: tuple[str, ...]
    response: str
    measured_on: MeasuredOn

    @cached_property
    def fraction(self) -> fractions.Fraction | None:
        return fractions.from_generators(len(self.factors), self.generators) if self.generators else None

    def runs(self) -> NDArray[np.int64]:
        """(runs, factors): the combinations of levels."""
        return (
            self.fraction.runs() if self.fraction else full_factorial([len(f.levels) for f in self.factors])
        )

    def replicates(self) -> list[Replicate]:
        folds = range(self.folds) if self.folds else [None]
        return [Replicate(seed=seed, fold=fold) for seed, fold in product(self.seeds or [None], folds)]

    def named_factors(self) -> tuple[Factor, ...]:
        return tuple(Factor(f.name, tuple(level.name for level in f.levels)) for f in self.factors)

    def levels_of(self, run: NDArray[np.int64]) -> dict[str, Level]:
        return {factor.name: factor.levels[level] for factor, level in zip(self.factors, run, strict=True)}
