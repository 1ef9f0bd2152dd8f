"""Claiming a job, running one stage of it, and recording how that ended."""

import json
import logging
import time
from collections.abc import Callable

from tcservice.db import jobs
from tcservice.db.engine import describe, is_transient
from tcservice.db.jobs import JobRow
from tcservice.errors import TcError
from tcservice.jobs import kinds
from tcservice.jobs.heartbeat import heartbeat
from tcservice.jobs.runtime import Runtime
from tcservice.services.job import Job, LeaseLostError

_FIRST_PAUSE_SECONDS = 2

log = logging.getLogger(__name__)


def run_next(runtime: Runtime) -> None:
    """Run the ready job of highest priority, if there is one."""
    with runtime.engine.begin() as conn:
        row = jobs.claim(conn, runtime.process_name)
    if row is None:
        return
    run(runtime, row, lambda job: kinds.handler(row.kind)(job))
    with runtime.engine.connect() as conn:
        more = jobs.any_ready(conn)
    if more:
        runtime.broker.wake()


def run(runtime: Runtime, row: JobRow, handler: Callable[[Job], None]) -> None:
    job = Job(row, runtime.engine, runtime.broker.wake)
    started, cpu_started = time.monotonic(), time.process_time()
    outcome, reason = "done", None
    try:
        with heartbeat(job, runtime.settings.lease_seconds):
            handler(job)
        if not job.ended:
            raise RuntimeError("the handler returned without ending its stage")
    except LeaseLostError:
        outcome = "lost"
    except Exception as error:
        outcome, reason = ("interrupted" if is_transient(error) else "failed"), _reason(error)
        _record(runtime, job, reason, again=is_transient(error))
    line = {"job": row.id, "kind": row.kind, "attempt": row.attempt, "stage": row.stage, "outcome": outcome}
    times = {"seconds": time.monotonic() - started, "cpu_seconds": time.process_time() - cpu_started}
    log.info(
        "%s", json.dumps(line | {key: round(value, 3) for key, value in times.items()} | {"error": reason})
    )


def _reason(error: Exception) -> str:
    if isinstance(error, TcError):
        return str(error)
    if is_transient(error):
        return f"PostgreSQL: {describe(error)}"
    log.exception("Unexpected error")
    return f"{type(error).__name__}: {describe(error)} (the worker's log has the traceback)"


def _record(runtime: Runtime, job: Job, reason: str, again: bool) -> None:
    try:
        with job.transaction() as conn:
            if again:
                job.give_back(conn, reason, runtime.settings.max_attempts, _FIRST_PAUSE_SECONDS)
            else:
                job.fail(conn, reason)
    except LeaseLostError:
        pass
    except Exception as error:
        if not is_transient(error):
            raise
        log.warning("Job %d is left to the sweep: %s", job.id, describe(error))
