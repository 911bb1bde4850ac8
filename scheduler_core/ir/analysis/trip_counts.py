"""How often a loop runs, where a counter goes from one constant to another in equal steps."""

import operator
import re
from collections.abc import Callable
from typing import Final

from scheduler_core.ir.body import CALL, Body

_NAME: Final = r'(?:"[^"]*"|[-\w.$]+)'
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


def trip_counts(body: Body, headers: set[str]) -> dict[str, int]:
    """The trips of those loops of `headers` that have a known count, by the header's label."""
    counters: dict[str, tuple[str, int, int]] = {}  # the header, the first value and the step
    for header, phi, start, stepped in _counters(body, headers):
        found = _STEP.search(_defining_line(body, stepped))
        if found and found[2] == phi and (step := int(found[3])):
            counters[phi] = header, start, step
            counters[stepped] = header, start + step, step
    counts: dict[str, int] = {}
    for test, targets in _exits(body) if counters else []:
        found = _TEST.search(_defining_line(body, test))
        if found is None or found[3] not in counters:
            continue
        header, first, step = counters[found[3]]
        trips = _trips(_PREDICATES[found[2]], first, step, int(found[4]))
        if trips and (not targets or header in targets):
            counts[header] = trips
    return counts


def _counters(body: Body, headers: set[str]) -> list[tuple[str, str, int, str]]:
    counters: list[tuple[str, str, int, str]] = []
    for block, end in enumerate(body.block_ends):
        if block == 0 or body.labels[block] not in headers:
            continue
        for number in range(body.block_ends[block - 1], end):
            if body.opcode(number) != "phi":
                break
            for phi, one, other in _PHI.findall(body.line(number)):
                for start, stepped in ((one, other), (other, one)):
                    if _INTEGER.fullmatch(start):
                        counters.append((body.labels[block], phi, int(start), stepped))
    return counters


def _exits(body: Body) -> list[tuple[str, tuple[str, ...]]]:
    """Each condition that may end a loop, with the labels that its branch leads to, if any."""
    exits: list[tuple[str, tuple[str, ...]]] = []
    for end in body.block_ends:
        if "br i1 " in body.line(end - 1) and (branch := _BRANCH.search(body.line(end - 1))):
            exits.append((branch[1], (branch[2], branch[3])))
    for number, kind in enumerate(body.kinds):
        if kind == CALL and ".break." in body.line(number):
            exits += [(test, ()) for test in _BREAK.findall(body.line(number))]
    return exits


def _defining_line(body: Body, value: str) -> str:
    number = body.number(value)
    return body.line(number) if number >= 0 else ""


def _trips(holds: Callable[[int, int], bool], first: int, step: int, limit: int) -> int:
    """The loop ends on the trip in which its test first changes. 0 if only wrapping does that."""
    near = (limit - first) // step
    for before in range(max(near, 1), near + 2):
        if holds(first + before * step, limit) != holds(first, limit):
            return before + 1
    return 0
