"""Compiles whose failure must cost no more than what they would have given."""

from collections.abc import Callable
from typing import TypeVar

from worker.errors import LlvmError
from worker.protocol import Shard

_T = TypeVar("_T")


def attempt(shard: Shard, run: Callable[[], _T], *, is_optional: bool = False) -> _T | LlvmError:
    """The result, or the error if llc refuses the shard or crashes on it.

    A shard of several units raises, so that it is split and no row depends on its neighbours.
    A kill or a passed limit raises too, since it may not recur, unless the compile is optional.
    """
    try:
        return run()
    except LlvmError as error:
        is_tolerated = error.recurs or (is_optional and error.failure != "disk")
        if len(shard.units) > 1 or not is_tolerated:
            raise
        return error
