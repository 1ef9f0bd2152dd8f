"""Checks a request to train before any job starts. The command does this, so it imports no kernels."""

from sqlalchemy import Connection

from tcservice.db import corpora
from tcservice.db.jobs import NewJob
from tcservice.recipe import Recipe
from tcservice.services import given_features
from tcservice.services.names import checked_name


def training(conn: Connection, corpus: str, name: str, recipe: Recipe, preset: str | None) -> NewJob:
    params = {"name": checked_name(name, "model"), "preset": preset} | _inputs(conn, corpus, recipe)
    return NewJob("train", f"train {name} on {corpus}", params)


def vectorizing(conn: Connection, corpus: str, recipe: Recipe) -> NewJob:
    return NewJob("vectorize", f"vectorize {corpus}", _inputs(conn, corpus, recipe))


def _inputs(conn: Connection, name: str, recipe: Recipe) -> dict[str, object]:
    corpus = corpora.get(conn, name)
    return {"corpus_id": corpus.id, "recipe": given_features.suited(conn, corpus, recipe).flat()}
