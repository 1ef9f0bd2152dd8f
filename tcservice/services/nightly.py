"""The nightly batch: ingest the feed's unseen files, then advance every live model."""

from dataclasses import asdict
from pathlib import Path

from tcservice.db import corpora, deployments, documents, files
from tcservice.db.jobs import NewJob, Priority
from tcservice.errors import InputError
from tcservice.formats.sources import find_sources
from tcservice.services import deploy, ingest, uploads
from tcservice.services.job import Job
from tcservice.services.names import checked_name
from tcservice.services.uploads import Upload

_FEED_SUFFIXES = (".xml", ".xml.gz")


def request(corpus: str, source: str | None) -> NewJob:
    """With no source, the batch only labels."""
    params = {"corpus": checked_name(corpus, "corpus"), "source": source}
    return NewJob("nightly", f"nightly batch of {corpus}", params, Priority.NIGHT, key=f"nightly {corpus}")


def checked_source(source: str) -> str:
    if not Path(source).is_dir():
        raise InputError(source, "is not a folder. A feed is a folder of PubMed XML files.")
    return str(Path(source).resolve())


def upload(job: Job) -> None:
    """The first stage, run by the process that can see the feed."""
    with job.transaction() as conn:
        corpus = corpora.ensure(conn, job.params["corpus"])
        seen = files.stamps(conn, corpus.id)
    source = job.params["source"]
    sent = uploads.send(job, corpus.id, _unseen(Path(checked_source(source)), seen) if source else [], {})
    with job.transaction() as conn:
        job.fan_out(conn, [], asdict(sent), "Ingesting")


def run(job: Job) -> None:
    if not job.checkpoint:
        with job.transaction() as conn:
            job.fan_out(conn, [], {"interrupted": True}, "Ingesting")
    elif "ingested" not in job.checkpoint:
        _label(job)
    else:
        _report(job)


def _label(job: Job) -> None:
    ingested = ingest.summarise(job)
    with job.transaction() as conn:
        documents.refresh_statistics(conn, ingested["new"] + ingested["revised"])
        live = deployments.live_on(conn, corpora.get(conn, job.params["corpus"]).id)
        job.fan_out(conn, [deploy.labelling(each) for each in live], {"ingested": ingested}, "Labelling")


def _report(job: Job) -> None:
    children, ingested = job.children(), job.checkpoint["ingested"]
    labelled = [child.result for child in children if child.state == "succeeded"]
    failures = [f"Could not {c.title}: {c.error or c.state}" for c in children if c.state != "succeeded"]
    summary = {"corpus": job.params["corpus"]} | ingested | {"models": labelled}
    with job.transaction() as conn:
        if problem := "\n".join(filter(None, [ingest.problems(ingested), *failures])):
            job.fail(conn, problem, summary)
        else:
            job.succeed(conn, summary)


def _unseen(folder: Path, seen: dict[str, str | None]) -> list[Upload]:
    """In NLM's order. A file with the size and time that the ledger has is not even opened."""
    paths = [p for p in folder.iterdir() if p.name.lower().endswith(_FEED_SUFFIXES) and p.name[0] != "."]
    found = []
    for path in sorted(
        filter(Path.is_file, paths), key=lambda p: (files.nlm_file(p.name) or 1 << 31, p.name)
    ):
        stamp = f"{path.stat().st_size} {path.stat().st_mtime_ns}"
        if seen.get(path.name) != stamp:
            found += [Upload(source, stamp) for source in find_sources(path)]
    return found
