"""Steps that a search over settings would otherwise repeat."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from vivoseg.core.blocks import stored
from vivoseg.core.lazy import LazyArray

Result = TypeVar("Result")


class Memo:
    """Keeps the results that were last asked for, which nobody may change."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._place: Callable[[Hashable], list[Any]] = functools.lru_cache(room)(lambda _: [])

    def __call__(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """`key` must hold whatever the result depends on, and name the step."""
        if not self._room:
            return compute()
        if not (place := self._place(key)):
            result = compute()
            place.append(stored(result, "Keeping a step") if isinstance(result, LazyArray) else result)
        return cast(Result, place[0])


KEEPS_NOTHING = Memo(0)
