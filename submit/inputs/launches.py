"""What the user says of how kernels are launched, which no file tells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import isfinite, prod
from typing import Annotated, Final

from msgspec import Meta, Struct

from scheduler_core.target.module_target import Launch, Shape
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE
from submit.measured.trace import Trace
from submit.support.names import demangle

_Sizes = int | str | tuple[int, ...]  # such as 256, "16x16" or [16, 16]
_NOT_GIVEN: Final = "_"
_LARGEST_SIZE: Final = (1 << 32) - 1


class LaunchRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    function: str = ""  # a regular expression for any part of the symbol or the demangled name
    dynamic_lds: Annotated[int, Meta(ge=0, le=1 << 31)] | None = None
    workgroup_size: _Sizes | None = None
    grid: _Sizes | None = None  # in work-groups
    arguments: str | tuple[int | float | str, ...] | None = None  # the explicit ones, in order

    def __post_init__(self) -> None:
        try:
            re.compile(self.function)
        except re.error as error:
            raise ValueError(f"{self.function!r} is not a regular expression: {error}") from error
        if (size := prod(_shape(self.workgroup_size) or ())) > MAX_WORKGROUP_SIZE:
            raise ValueError(f"a work-group has at most {MAX_WORKGROUP_SIZE} items, not {size}")
        _shape(self.grid), _values(self.arguments)  # these raise too

    def as_arguments(self) -> list[str]:
        """This rule as on the command line."""
        group, grid = (_shape(each) or () for each in (self.workgroup_size, self.grid))
        values = [_NOT_GIVEN if each is None else each for each in _values(self.arguments)]
        given = {
            "dynamic-lds": "" if self.dynamic_lds is None else str(self.dynamic_lds),
            "workgroup-size": "x".join(map(str, group)).removesuffix("x1").removesuffix("x1"),
            "grid": "x".join(map(str, grid)).removesuffix("x1").removesuffix("x1"),
            "arguments": ",".join(map(str, values)),
        }
        return [f"--{name}={self.function}={text}" for name, text in given.items() if text]

    def names(self, symbol: str) -> bool:
        return any(re.search(self.function, name) for name in (symbol, demangle(symbol)))


def launch_of(rules: Sequence[LaunchRule], symbol: str, trace: Trace | None = None) -> Launch:
    """A kernel's launch. Each figure is of the last rule that gives it, or else the trace's."""
    launch = trace.launch_of(symbol) if trace else Launch()
    for rule in rules:
        if rule.names(symbol):
            launch = Launch(
                launch.dynamic_lds_bytes if rule.dynamic_lds is None else rule.dynamic_lds,
                _shape(rule.workgroup_size) or launch.workgroup,
                _shape(rule.grid) or launch.grid,
                _values(rule.arguments) or launch.arguments,
                launch.all_lds_bytes,
            )
    return launch


def _shape(sizes: _Sizes | None) -> Shape | None:
    if sizes is None:
        return None
    text = "x".join(map(str, sizes)) if isinstance(sizes, tuple) else str(sizes)
    is_sound = re.fullmatch(r"\s*[0-9]{1,10}(\s*[xX]\s*[0-9]{1,10}){0,2}\s*", text)
    x, y, z, *_ = *map(int, text.lower().split("x") if is_sound else "0"), 1, 1
    if not (min(x, y, z) > 0 and max(x, y, z) <= _LARGEST_SIZE):
        raise ValueError(f"{text!r} is not X, XxY or XxYxZ, with sizes from 1 to {_LARGEST_SIZE}")
    return x, y, z


def _values(given: str | tuple[int | float | str, ...] | None) -> tuple[int | float | None, ...]:
    words = given.split(",") if isinstance(given, str) else map(str, given or ())
    return tuple(_value(word.strip()) for word in words)


def _value(word: str) -> int | float | None:
    if word == _NOT_GIVEN:
        return None
    if re.fullmatch(r"[-+]?(0[xX][0-9a-fA-F]+|[0-9]+)", word):
        number = int(word, 16 if "x" in word.lower() else 10)
        if not -(1 << 63) <= number < 1 << 64:
            raise ValueError(f"the argument {word} does not fit in 64 bits")
        return number
    with suppress(ValueError):
        if isfinite(float(word)):
            return float(word)
    raise ValueError(f"the argument {word!r} is neither a number nor {_NOT_GIVEN}")
