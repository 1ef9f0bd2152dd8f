"""A recipe as TOML that `build_recipe` reads back."""

import json
from typing import Any

from tcservice.recipe import keys
from tcservice.recipe.recipe import Recipe


def to_toml(recipe: Recipe) -> str:
    """The keys that have an effect, and any other that differs from its default."""
    shown = {name for member in recipe.members() for name in member.effective()}
    known = Recipe.keys()
    flat = {
        name: value for name, value in recipe.flat().items() if name in shown or value != known[name].default
    }
    lines = []
    for name, value in keys.nest(flat).items():
        if isinstance(value, dict):
            lines += ["", f"[{name}]", *(f"{inner} = {_top(each)}" for inner, each in value.items())]
        else:
            lines.append(f"{name} = {_top(value)}")
    return "\n".join(lines) + "\n"


def _top(value: Any) -> str:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + "".join(f"    {_value(each)},\n" for each in value) + "]"
    return _value(value)


def _value(value: Any) -> str:
    if isinstance(value, dict):  # TOML has no null: a key without a value is left out
        pairs = ", ".join(f"{name} = {_value(each)}" for name, each in value.items() if each is not None)
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
