"""Checks a request to train before any job starts. The command does this, so it imports no kernels."""

from sqlalchemy import Connection

from tcservice.db import corpora
from tcservice.db.jobs import NewJob
from tcservice.recipe import Recipe
from tcservice.services.names import checked_name


def training(conn: Connection, corpus: str, name: str, recipe: Recipe, preset: str | None) -> NewJob:
    params = {"name": checked_name(name, "model"), "preset": preset, "recipe": recipe.flat()}
    return NewJob("train", f"train {name} on {corpus}", params | {"corpus_id": corpora.get(conn, corpus).id})


def vectorizing(conn: Connection, corpus: str, recipe: Recipe) -> NewJob:
    params = {"corpus_id": corpora.get(conn, corpus).id, "recipe": recipe.flat()}
    return NewJob("vectorize", f"vectorize {corpus}", params)
