"""Runs the parts of a training here while that is quick, and as child jobs when it is not.

Results are kept as files of the training job. A child replays the training from them up to its own parts;
so does the parent when the children have ended, and so does a retry after a crash.
"""

import io
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from tcservice.db import processes
from tcservice.db.blobs import JOB_FILES
from tcservice.model.steps import Arrays, Part
from tcservice.services.job import Job

CHILD_SECONDS = 30  # so long may tonight's labelling have to wait for a slot
_SAVE_SECONDS = 5  # finished parts are stored when they have cost this much


@dataclass
class HandOut(Exception):
    """The rest of a step should go to children, in these groups."""

    step: str
    groups: list[list[int]]


class ReachedEnd(Exception):
    """A child has run its parts."""


class StoredSteps:
    def __init__(self, job: Job, owner: int, inputs: str) -> None:
        """`inputs` is a fingerprint of the data, so that results from other data are never mixed in."""
        self._job, self._owner, self._inputs = job, owner, inputs
        self._unsaved: dict[str, Arrays] = {}
        with job.snapshot() as conn:
            self._stored = set(JOB_FILES.names(conn, owner))

    def save(self, conn: Connection) -> None:
        while self._unsaved:
            name, arrays = self._unsaved.popitem()
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **arrays)
            JOB_FILES.write(conn, self._owner, name, buffer.getvalue())

    def _name(self, step: str, index: int) -> str:
        return f"{self._inputs}/{step}/{index}"

    def _result(self, step: str, index: int, part: Part) -> Arrays:
        name = self._name(step, index)
        if name not in self._stored:
            self._unsaved[name] = part()
            return self._unsaved[name]
        with self._job.snapshot() as conn:
            data = JOB_FILES.read(conn, self._owner, name)
        return part() if data is None else dict(np.load(io.BytesIO(data), allow_pickle=False))


class ParentSteps(StoredSteps):
    def __init__(self, job: Job, inputs: str) -> None:
        self._started = time.monotonic()
        self._in_parts = self._since_saving = 0.0
        super().__init__(job, job.id, inputs)
        with job.snapshot() as conn:
            self._slots = max(processes.count_alive(conn, "worker"), 1)

    def map(self, name: str, parts: Sequence[Part]) -> list[Arrays]:
        results, quickest = [], math.inf
        to_do = [index for index in range(len(parts)) if self._name(name, index) not in self._stored]
        for index, part in enumerate(parts):
            self._job.progress(name[:1].upper() + name[1:], index, len(parts))
            if index in to_do and (groups := self._worth_handing_out(to_do[to_do.index(index) :], quickest)):
                raise HandOut(name, groups)
            began = time.monotonic()
            results.append(self._result(name, index, part))
            if index in to_do:
                quickest = min(quickest, self._account(time.monotonic() - began))
        return results

    def _account(self, seconds: float) -> float:
        self._in_parts += seconds
        self._since_saving += seconds
        if self._since_saving > _SAVE_SECONDS:
            with self._job.transaction() as conn:
                self.save(conn)
            self._since_saving = 0
        return seconds

    def _worth_handing_out(self, left: list[int], seconds_each: float) -> list[list[int]]:
        """A child, and then the parent, each pay for a replay. Other slots must save more than that."""
        elapsed = time.monotonic() - self._started
        overdue = self._in_parts > CHILD_SECONDS
        if seconds_each == math.inf:
            return [left[:1]] if overdue else []
        seconds = seconds_each * len(left)
        saved = seconds - seconds_each * math.ceil(len(left) / self._slots)
        if not overdue and saved < 1 + 2 * (elapsed - self._in_parts):
            return []
        count = min(self._slots * math.ceil(seconds / CHILD_SECONDS / self._slots), len(left))
        return [group.tolist() for group in np.array_split(left, max(count, 1))]


class ChildSteps(StoredSteps):
    def __init__(self, job: Job, inputs: str, step: str, indices: Sequence[int]) -> None:
        assert job.row.parent_id is not None
        super().__init__(job, job.row.parent_id, inputs)
        self._step, self._indices = step, indices

    def map(self, name: str, parts: Sequence[Part]) -> list[Arrays]:
        if name != self._step:
            return [self._result(name, index, part) for index, part in enumerate(parts)]
        for done, index in enumerate(self._indices):
            self._job.progress(name, done, len(self._indices))
            self._result(name, index, parts[index])
        raise ReachedEnd
