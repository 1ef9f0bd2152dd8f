"""The keys of EM, which also learns from a pool of unlabelled documents."""

from typing import Literal

from tcservice.recipe.section import Section, key

_ON = {"em.form": ("not", "none")}
_SAFE = {"em.form": ("safe",)}


class Em(Section):
    form: Literal["none", "safe", "classic"] = key(
        "none",
        "Also learn from a pool: the top of each category's ranking at a low weight, or every document "
        "at the default cut and full weight.",
    )
    pool: str = key(
        "medline", "The corpus of the pool. Its labels are not used.", _ON, coerce_numbers_to_str=True
    )
    pool_size: int = key(0, "Use a seeded sample of about this many of its documents; 0 for all.", _ON, ge=0)
    max_documents: int = key(
        20_000, "The most pool documents in one fit. This bounds the memory.", _ON, ge=10, le=500_000
    )
    rounds: int = key(10, "The cap on rounds.", _ON, ge=1, le=100)
    tolerance: float = key(
        0.01, "Stop when the labels changed are at most this share of the pseudo-positives.", _ON, ge=0, le=1
    )
    keep: Literal["best", "last"] = key(
        "best",
        "Stop when validation stops improving, and keep the best round or the starting model; or ignore "
        "validation, and keep the last round.",
        _ON,
    )
    share: float = key(
        0.3,
        "A category's pseudo-positives, as a share of those that its training rate predicts for the pool.",
        _SAFE,
        gt=0,
        le=1,
    )
    weight: float = key(
        0.1, "The weight of a pool document in the loss; a labelled one has 1.", _SAFE, gt=0, le=1
    )
    term_weight: float = key(0.5, "Its weight in the term scales of knowledge.learned.", _SAFE, ge=0, le=1)
    min_length: float = key(
        0.4, "Leave out pool texts shorter than this share of the median training text.", _SAFE, ge=0, le=10
    )
