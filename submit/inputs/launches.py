"""What the user says of how kernels are launched, which no file tells."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from scheduler_core.target.module_target import Launch
from scheduler_core.target.processors import MAX_WORKGROUP_SIZE
from submit.support.names import demangle


class LaunchRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    function: str = ""  # a regular expression for any part of the symbol or the demangled name
    dynamic_lds: Annotated[int, Meta(ge=0, le=1 << 31)] | None = None
    workgroup_size: Annotated[int, Meta(ge=1, le=MAX_WORKGROUP_SIZE)] | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.function)
        except re.error as error:
            raise ValueError(f"{self.function!r} is not a regular expression: {error}") from error

    def names(self, symbol: str) -> bool:
        return any(re.search(self.function, name) for name in (symbol, demangle(symbol)))


def launch_of(rules: Sequence[LaunchRule], symbol: str) -> Launch:
    """A kernel's launch. For each of the two figures, the last rule that gives it wins."""
    lds = size = None
    for rule in rules:
        if rule.names(symbol):
            lds = lds if rule.dynamic_lds is None else rule.dynamic_lds
            size = rule.workgroup_size or size
    return Launch(lds, size)
