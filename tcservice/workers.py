"""In a checkout, this makes the workers/ folder the package `tcservice.workers`. A wheel holds it there."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parent.parent / "workers")]
