"""What `--recipe` takes: a name, names with weights, or a TOML file that changes their ranges."""

import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import UnglassError
from .base import Chance, Choice, Recipe, Span
from .physical import PHYSICAL
from .published import CEILNET, LINEAR, SCREEN, ZHANG

RECIPES = {recipe.name: recipe for recipe in (PHYSICAL, LINEAR, CEILNET, ZHANG, SCREEN)}
MAX_FILE_BYTES = 100_000
# A mapping is what a file holds: {"physical": {"weight": 3, "strength": [0.1, 0.3]}, "zhang": {}}
RecipeSpec = str | os.PathLike[str] | Mapping[str, Any]


def read_mix(spec: RecipeSpec) -> list[Recipe]:
    """Return the recipes that have any weight, in one order however they were listed."""
    origin = "the mapping" if isinstance(spec, Mapping) else os.fspath(spec)
    try:
        tables = spec if isinstance(spec, Mapping) else _tables(origin)
        recipes = [_recipe(name, table) for name, table in sorted(tables.items())]
        if not any(recipe.weight for recipe in recipes):
            raise ValueError("It names no recipe with a weight above 0, as [physical] would")
    except (ValueError, RecursionError) as error:
        raise UnglassError(f"Cannot take {origin} as a recipe. {error}.") from None
    return [recipe for recipe in recipes if recipe.weight]


def as_tables(recipes: Sequence[Recipe]) -> dict[str, dict[str, Any]]:
    """Return what `read_mix` turns into these recipes."""
    return {
        recipe.name: {
            "weight": float(recipe.weight),
            **{name: list(map(float, span.values)) for name, span in recipe.ranges.items()},
        }
        for recipe in recipes
    }


def _tables(word: str) -> dict[str, Any]:
    path = Path(word).expanduser()
    if word not in RECIPES and (path.is_file() or path.suffix.lower() == ".toml"):
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"It is over {MAX_FILE_BYTES // 1000} kB, which no recipe needs")
        try:
            return tomllib.loads(
                "\n".join(data.decode("utf-8-sig").replace("\xa0", " ").splitlines())
            )
        except ValueError as error:
            raise ValueError(f"It is not TOML saved as UTF-8: {error}") from None
    tables: dict[str, Any] = {}
    for part in word.replace(":", "=").split(","):
        name, _, weight = (text.strip() for text in part.partition("="))
        if name.lower() in tables:
            raise ValueError(f"It names {name} twice")
        is_number = weight.replace(".", "", 1).isdecimal()
        tables[name.lower()] = {"weight": float(weight) if is_number else weight or 1}
    return tables


def _recipe(name: str, table: object) -> Recipe:
    if not isinstance(table, Mapping):
        raise ValueError(f"Put {name} under the name of its recipe, as in [physical]")
    if not (recipe := RECIPES.get(name)):
        raise ValueError(
            f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}; "
            "mix them, as in physical=3,zhang=1; or name a TOML file"
        )
    ranges = {**recipe.ranges, "weight": Chance((1,), (0, 100_000))}
    for key, value in table.items():
        if key not in ranges:
            raise ValueError(f"{name} has no {key!r}. It has {', '.join(ranges)}")
        ranges[key] = _changed(ranges[key], value, f"{name}'s {key}")
    return replace(recipe, weight=ranges.pop("weight").values[0], ranges=ranges)


def _changed(span: Span, value: object, what: str) -> Span:
    values = tuple(value) if isinstance(value, list | tuple) else (value,)
    low, high = span.limits
    numbers = [
        v if isinstance(v, int | float) and not isinstance(v, bool) else math.nan for v in values
    ]
    if not numbers or not all(low <= number <= high for number in numbers):
        raise ValueError(f"Give {what} as bare numbers from {low:g} to {high:g}, not {value!r}")
    if isinstance(span, Chance) and len(numbers) > 1:
        raise ValueError(f"Give {what} as one number")
    if isinstance(span, Choice) and any(number % 2 != 1 for number in numbers):
        raise ValueError(f"Give {what} as odd numbers")
    if not isinstance(span, Choice) and numbers != sorted(numbers):
        raise ValueError(f"Give {what} from the least to the greatest")
    return replace(span, values=tuple(numbers))
