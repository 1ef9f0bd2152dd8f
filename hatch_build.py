"""Puts alembic/ and workers/ inside the package of a wheel, so that it installs one top-level name."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PLACES = {"alembic": "tcservice/migrations", "workers": "tcservice/workers"}


class MoveIntoPackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An editable install reads both folders from the checkout; copies would shadow them.
        if version != "editable":
            build_data["force_include"] |= {str(Path(self.root, old)): new for old, new in _PLACES.items()}
