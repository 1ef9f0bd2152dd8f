"""What a corpus, a model or an experiment may be called."""

from tcservice.errors import UsageError

_LONGEST = 100


def checked_name(name: str, of: str) -> str:
    if not name or name != name.strip() or len(name) > _LONGEST or "@" in name or not name.isprintable():
        raise UsageError(
            f"{name!r} cannot name a {of}. Use 1 to {_LONGEST} printable characters, with no @ and no space "
            "at either end."
        )
    return name
