"""How often a loop runs, where a counter goes from one constant to another in equal steps."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Final

from scheduler_core.ir.function import IrFunction

_NAME: Final = r'(?:"[^"]*"|[-\w.$]+)'
_LABEL: Final = re.compile(rf"^({_NAME}):", re.MULTILINE)
_PHI: Final = re.compile(
    rf"(%{_NAME}) = phi i\d+ \[ (\S+), %{_NAME} \], \[ (\S+), %{_NAME} \](?!, \[)"
)
_STEP: Final = re.compile(rf"(%{_NAME}) = add (?:n[su]w )*i\d+ (%{_NAME}), (-?\d+)\b")
_TEST: Final = re.compile(
    rf"(%{_NAME}) = icmp (?:samesign )?[su]?(eq|ne|[lg][te]) i\d+ (%{_NAME}), (-?\d+)\b"
)
_BRANCH: Final = re.compile(rf"br i1 (%{_NAME}), label %({_NAME}), label %({_NAME})")
# A divergent loop collects the lanes that leave it.
_BREAK: Final = re.compile(rf"@llvm\.amdgcn\.if\.break\.i\d+\(i1 (%{_NAME}),")
_INTEGER: Final = re.compile(r"-?\d+")
_PREDICATES: Final[dict[str, Callable[[int, int], bool]]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def trip_counts(function: IrFunction) -> dict[str, int]:
    """By the label of the loop's header."""
    text = "\n".join([line for line in function.body_lines() if _may_matter(line)])
    steps = {name: (source, int(step)) for name, source, step in _STEP.findall(text)}
    targets = {test: (one, other) for test, one, other in _BRANCH.findall(text)}
    breaks = set(_BREAK.findall(text))
    counters: dict[str, tuple[str, int, int]] = {}  # the header, the first value and the step
    for header, phi, start, stepped in _counters(text):
        source, step = steps.get(stepped, ("", 0))
        if source == phi and step:
            counters[phi] = header, start, step
            counters[stepped] = header, start + step, step
    counts: dict[str, int] = {}
    for test, predicate, value, limit in _TEST.findall(text):
        header, first, step = counters.get(value, ("", 0, 0))
        ends_loop = header and (test in breaks or header in targets.get(test, ("", "")))
        if ends_loop and (trips := _trips(_PREDICATES[predicate], first, step, int(limit))):
            counts[header] = trips
    return counts


def _may_matter(line: str) -> bool:
    """The patterns are slow on the many lines that none of them can match."""
    if " = " not in line:
        return True
    return (
        line[0] != " "
        or " phi i" in line
        or " add " in line
        or " icmp " in line
        or ".break." in line
    )


def _counters(text: str) -> Iterator[tuple[str, str, int, str]]:
    parts = _LABEL.split(text)
    for at in range(1, len(parts), 2):
        for phi, one, other in _PHI.findall(parts[at + 1]):
            for start, stepped in ((one, other), (other, one)):
                if _INTEGER.fullmatch(start):
                    yield parts[at], phi, int(start), stepped


def _trips(holds: Callable[[int, int], bool], first: int, step: int, limit: int) -> int:
    """The loop ends on the trip in which its test first changes. 0 if only wrapping does that."""
    near = (limit - first) // step
    for before in range(max(near, 1), near + 2):
        if holds(first + before * step, limit) != holds(first, limit):
            return before + 1
    return 0
