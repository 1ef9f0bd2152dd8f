"""What the database knows about the state of the service."""

from typing import Any

from sqlalchemy import Engine

from tcservice.db import job_trees, mesh, processes, schema
from tcservice.db.engine import describe, is_transient
from tcservice.services import schedule


def of_database(engine: Engine) -> dict[str, Any]:
    try:
        with engine.connect() as conn:
            found = {"postgres": "running", "schema": schema.current(conn)}
            if not schema.is_current(conn):
                return found | {"notices": ["The schema is not up to date. Run `tcadmin db upgrade`."]}
            release = mesh.release(conn)
            return found | {
                "worker_slots": processes.count_alive(conn, "worker"),
                "schedulers": processes.count_alive(conn, "scheduler"),
                "jobs": job_trees.count_unfinished(conn),
                "mesh": release and release.source,
                "schedules": schedule.listing(conn),
            }
    except Exception as error:
        if not is_transient(error):
            raise
        return {"postgres": "unreachable", "reason": describe(error)}
