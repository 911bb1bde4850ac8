"""The names under which reports count instructions, such as `load` and `valu`."""

from typing import Final

from scheduler_core.model.costs import (
    BARRIER,
    LOAD,
    LOCAL,
    SCALAR_LOAD,
    STORE,
    UNITS,
    VALU,
    WAIT,
    Cost,
)

_KINDS: Final = {
    LOAD: "load",
    STORE: "store",
    LOCAL: "lds",
    SCALAR_LOAD: "scalar-load",
    WAIT: "wait",
    BARRIER: "barrier",
}


def kind_of(cost: Cost, line: str, is_scratch: bool) -> str:
    if is_scratch:
        return "scratch"
    if cost.unit == VALU and line.startswith("v_accvgpr"):
        return "agpr-copy"
    return _KINDS.get(int(cost.kind)) or UNITS[cost.unit]
