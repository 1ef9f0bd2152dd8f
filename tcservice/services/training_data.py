"""A corpus's labelled documents, as the model layer takes them."""

from functools import cache

from sqlalchemy import Connection

from tcservice.db import known_labels, mesh
from tcservice.db.corpora import Corpus
from tcservice.db.known_labels import Labelled, Part
from tcservice.errors import TcError
from tcservice.model.data import CountSource, TrainingSet
from tcservice.services.counts import VectorSet
from tcservice.services.job import Job
from tcservice.thesaurus import Thesaurus

MAX_DOCUMENTS = 500_000  # training holds all its vectors in memory


def read_labelled(conn: Connection, corpus: Corpus, part: Part) -> Labelled:
    require_labelled(conn, corpus, part)
    return known_labels.read(conn, corpus.id, part)


def require_labelled(conn: Connection, corpus: Corpus, part: Part) -> None:
    found = known_labels.count(conn, corpus.id, part, MAX_DOCUMENTS + 1)
    if found > MAX_DOCUMENTS:
        raise TcError(
            f"'{corpus.name}' has more than {MAX_DOCUMENTS:,} labelled documents, too many to hold in memory. "
            f"Use a part of it: `tcadmin corpus sample {corpus.name} --name NEW --size 100000`."
        )
    if not found:
        where = {"training": " outside its test split", "test": " in its test split", "all": ""}[part]
        raise TcError(
            f"'{corpus.name}' has no labelled documents with text{where}. Ingest some, or derive labels with "
            "`tcadmin categories load ... --label-from-mesh`."
        )


def count_source(job: Job, corpus_id: int, labelled: Labelled) -> CountSource:
    return lambda analyzer: VectorSet(job, corpus_id, analyzer).counts(labelled.ids, labelled.change_numbers)


def loaded_thesaurus(job: Job) -> Thesaurus | None:
    with job.snapshot() as conn:
        return mesh.thesaurus(conn)


def training_set(job: Job, corpus_id: int, labelled: Labelled) -> TrainingSet:
    if not labelled.categories:
        raise TcError("The corpus has no categories: every label list is empty, and no scheme is loaded.")
    thesaurus = cache(lambda: loaded_thesaurus(job))
    return TrainingSet(
        labelled.categories, labelled.labels, count_source(job, corpus_id, labelled), thesaurus
    )
