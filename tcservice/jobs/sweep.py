"""Recovery: taking back jobs whose worker is gone, and waking workers for jobs that were forgotten.

Every worker slot and every scheduler sweeps from a thread of its own, so recovery needs no free slot.
"""

import logging
import os
import threading
import time

from tcservice.db import job_trees, jobs, processes
from tcservice.db.engine import describe
from tcservice.db.jobs import JobRow
from tcservice.jobs.runtime import Runtime

_TIDY_SECONDS = 3600
_LOST = "its worker stopped answering (killed, out of memory, frozen or cut off)."

log = logging.getLogger(__name__)


def sweep(runtime: Runtime) -> None:
    with runtime.engine.connect() as conn:
        dead = jobs.with_dead_heartbeat(conn, runtime.settings.lease_seconds)
    for job in dead:
        _take_back(runtime, job)
    with runtime.engine.connect() as conn:
        counts = job_trees.count_unfinished(conn)
        free_slots = processes.count_alive(conn, "worker") - counts["running"]
        # At least one: a running job may be a command's upload, which takes no slot.
        wanted = min(counts["queued"], max(free_slots, 1)) if jobs.any_ready(conn) else 0
    if wanted > 0:
        runtime.broker.wake(wanted)


def keep_watch(runtime: Runtime, role: str, stop: threading.Event) -> None:
    """Until told to stop, show that this process is alive, and sweep."""
    tidy_at = 0.0
    while not stop.is_set():
        try:
            with runtime.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
                processes.beat(conn, runtime.host, os.getpid(), role)
                if time.monotonic() >= tidy_at:
                    tidy_at = time.monotonic() + _TIDY_SECONDS
                    processes.forget_dead(conn)
                    job_trees.drop_abandoned_files(conn)
            sweep(runtime)
        except Exception as error:  # the watch must outlive a restart of the database
            log.warning("The sweep failed and will be repeated: %s", describe(error))
        stop.wait(processes.BEAT_SECONDS)


def sign_off(runtime: Runtime) -> None:
    try:
        with runtime.engine.begin() as conn:
            processes.leave(conn, runtime.host, os.getpid())
    except Exception as error:  # the row goes stale by itself
        log.warning("Could not sign off: %s", describe(error))


def _take_back(runtime: Runtime, job: JobRow) -> None:
    with runtime.engine.begin() as conn:
        jobs.end_sessions(conn, job)
        if jobs.fence(conn, job):
            jobs.give_back(conn, job, _LOST, runtime.settings.max_attempts)
            log.warning("Job %d, attempt %d: %s", job.id, job.attempt, _LOST)
