"""The keys that turn text into features."""

from typing import Literal

from tcservice.recipe.section import Section, key

_TEXT = {"text.source": ("text",)}
_LATENT = {"latent.method": ("not", "none")}


class Text(Section):
    source: Literal["text", "given"] = key(
        "text", "Find terms in the text, or take the features of an SVMlight file as they are given."
    )
    ngrams: int = key(2, "The longest run of words that is a term; 0 leaves words out.", _TEXT, ge=0, le=3)
    chars: int = key(0, "The length of character n-grams inside words; 0 for none.", _TEXT, ge=0, le=8)
    title_weight: int = key(3, "How many times a term of the title is counted.", _TEXT, ge=1, le=20)
    stem: bool = key(False, "Apply Porter's stemmer, which damages gene names.", _TEXT)
    stop_words: Literal["english", "none"] | tuple[str, ...] = key(
        "english", "Words to drop: a built-in list, your own list, or @FILE with one word a line.", _TEXT
    )
    concepts: bool = key(True, "Add the MeSH concepts found in the text, when MeSH is used.", _TEXT)
    ancestors: int = key(
        3,
        "Also add each concept's ancestors, down to this level of the tree; 0 for none.",
        {**_TEXT, "text.concepts": (True,)},
        ge=0,
        le=13,
    )
    min_df: int = key(2, "Drop terms that are in fewer training documents.", _TEXT, ge=1)
    max_df: float = key(
        1.0, "Drop terms that are in a larger share of the training documents.", _TEXT, gt=0, le=1
    )


class Weighting(Section):
    scheme: Literal["binary", "tf", "tfidf", "log_tfidf", "sublinear"] = key(
        "sublinear",
        "For a count f: 1; f; f idf; ln(f + 0.5) idf; (1 + ln f) idf, where idf = ln(n / df).",
        _TEXT,
    )
    cosine: bool = key(True, "Scale each document to unit length.", _TEXT)


class Latent(Section):
    method: Literal["none", "lsi", "clusters"] = key(
        "none", "Constructed features: a truncated SVD, or sums over clusters of terms."
    )
    dimensions: int = key(200, "How many features to construct.", _LATENT, ge=1, le=2000)
    keep_terms: bool = key(False, "Use the terms too, beside the constructed features.", _LATENT)


class Selection(Section):
    criterion: Literal["none", "chi_square", "bns", "pearson", "yule_q"] = key(
        "none", "Keep each category's best terms by this score, chosen again inside every fold."
    )
    terms: int = key(100, "How many terms a category keeps.", {"selection.criterion": ("not", "none")}, ge=1)
    smoothing: bool = key(
        False, "Add 0.5 to each cell, so that fewer terms tie at 1.", {"selection.criterion": ("yule_q",)}
    )
