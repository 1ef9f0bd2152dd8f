"""Logging for the long-running processes."""

import logging
import warnings

from tcservice.redact import without_passwords


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_passwords(super().format(record))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("tcservice").setLevel(logging.INFO)
    warnings.filterwarnings("ignore", message="You're running the worker with superuser")
