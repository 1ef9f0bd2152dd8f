"""Everything that decides a model, as one validated value with dotted keys."""

from tcservice.recipe.recipe import Recipe

__all__ = ["Recipe"]
