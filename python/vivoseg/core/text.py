"""Users' names, in order and in messages."""

import re
from collections.abc import Iterable
from typing import Any

MOST_LISTED = 12


def natural_order(name: object) -> list[Any]:
    """A sort key for any text or whole path, which puts fish2 before fish10."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def listed(items: Iterable[object], most: int = MOST_LISTED) -> str:
    texts = list(map(str, items))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
