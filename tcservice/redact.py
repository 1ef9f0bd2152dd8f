"""Keeps passwords out of messages, logs and job rows."""

import re

_IN_URL = re.compile(r"(://[^/:@\s]*):\S*@")
_AS_OPTION = re.compile(r"(password=)[^&\s]+", re.IGNORECASE)


def without_passwords(text: str) -> str:
    return _AS_OPTION.sub(r"\1***", _IN_URL.sub(r"\1:***@", text))
