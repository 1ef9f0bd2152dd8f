"""Starts each corpus's nightly batch when it is due."""

import logging
import threading

from tcservice.db import jobs, schedules
from tcservice.db.engine import describe
from tcservice.jobs import runner, sweep
from tcservice.jobs.runtime import Runtime
from tcservice.services import nightly
from tcservice.services.schedule import next_run

_LOOK_SECONDS = 2

log = logging.getLogger(__name__)


def start_due_batches(runtime: Runtime) -> None:
    with runtime.engine.connect() as conn:
        now = schedules.database_time(conn)
        due = [schedule for schedule in schedules.all_schedules(conn) if next_run(schedule) <= now]
    for schedule in due:
        with runtime.engine.begin() as conn:
            # While an earlier batch runs, this one stays due.
            job_id = jobs.insert(conn, nightly.request(schedule.corpus, schedule.source))
            if job_id is None or not schedules.take_turn(conn, schedule):
                conn.rollback()
                continue
            first_stage = nightly.first_stage(schedule.source)
            row = jobs.claim(conn, runtime.process_name, job_id) if first_stage else None
        if row and first_stage:
            runner.run(runtime, row, first_stage)
        runtime.broker.wake()


def serve(runtime: Runtime, stop: threading.Event) -> None:
    threading.Thread(target=sweep.keep_watch, args=(runtime, "scheduler", stop), daemon=True).start()
    log.info("The scheduler is running.")
    try:
        while not stop.is_set():
            try:
                start_due_batches(runtime)
            except Exception as error:  # the scheduler must outlive a restart of the database
                log.warning("Could not start the nightly batch, and will try again: %s", describe(error))
            stop.wait(_LOOK_SECONDS)
    finally:
        stop.set()
        sweep.sign_off(runtime)
