"""How a recipe key is declared."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

# Other keys and the values under which a key has an effect. A leading "not" lists the values without one.
Condition = Mapping[str, tuple[Any, ...]]


class Section(BaseModel):
    """The keys that share a prefix."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def key(default: Any, meaning: str, when: Condition | None = None, **bounds: Any) -> Any:
    """A key with its value in the preset `default`, its meaning, and pydantic's bounds such as `ge`."""
    conditions: dict[str, Any] = {name: list(values) for name, values in (when or {}).items()}
    return Field(default, description=meaning, json_schema_extra={"when": conditions}, **bounds)
