"""The fences, cache operations and barriers of each function, along every path through it.

They are read from llc's dump after SIMemoryLegalizer. There each fence has become its waits and
cache operations, and no wait has yet been merged with those that the schedule needs.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Final, NamedTuple

DUMP_FLAG: Final = "-print-after=si-memory-legalizer"

_FUNCTION: Final = re.compile(
    r"^# Machine code for function (.*): [\w, ]*\n((?s:.*?))^# End machine code", re.MULTILINE
)
_BLOCK: Final = re.compile(r"^bb\.(\d+)", re.MULTILINE)
_SUCCESSORS: Final = re.compile(r"^  successors: ([^;\n]*)", re.MULTILINE)
_INSTRUCTION: Final = re.compile(r"^  +[^A-Z;\n]*([A-Z]\w+)(.*)", re.MULTILINE)
_SYNCHRONISES: Final = re.compile(
    r"S_WAIT|S_\w*BARRIER|WAVE_BARRIER|DS_GWS|S_SENDMSG|S_[DI]CACHE|\w+_(?:GL\d_)?(?:WB|INV)"
)
_ORDERING: Final = re.compile(
    r'\b(?:volatile|monotonic|acquire|release|acq_rel|seq_cst|syncscope\("[^"]*"\))(?= )'
)
_IMMEDIATE: Final = re.compile(r"(?<= )-?\d+(?=,|$| )")
_STORE: Final = "a store"  # stands for a run of ordinary stores, whose order is free
_END: Final = "the end"
_MOST_STATES: Final = 5000


class Block(NamedTuple):
    events: tuple[str, ...]
    successors: tuple[int, ...]


Blocks = dict[int, Block]  # by number, the entry first
_Places = frozenset[tuple[int, int]]  # blocks, and positions among their events


def read_dump(dump: str) -> dict[str, Blocks]:
    return {name: _read_blocks(body) for name, body in _FUNCTION.findall(dump)}


def first_difference(expected: Blocks, got: Blocks) -> str | None:
    """Where two functions synchronise differently. None if both allow the same sequences.

    Blocks need not match: which tails LLVM merges or duplicates depends on their registers.
    """
    if expected == got:
        return None
    start = tuple(frozenset([(next(iter(blocks)), 0)]) for blocks in (expected, got))
    pending, seen = [("the start", start)], {start}
    while pending and len(seen) < _MOST_STATES:
        last, (theirs, ours) = pending.pop(0)
        wanted, found = _steps(expected, theirs), _steps(got, ours)
        if wanted.keys() != found.keys():
            instead, missing = (" or ".join(sorted(steps)) for steps in (found, wanted))
            return f"after {last} comes {instead}, not {missing}"
        for event in wanted:
            state = wanted[event], found[event]
            if event != _END and state not in seen:
                seen.add(state)
                pending.append((event, state))
    if pending and _in_layout_order(expected) != _in_layout_order(got):
        return "its fences and barriers are laid out otherwise, on too many paths to compare"
    return None


def _steps(blocks: Blocks, places: _Places) -> dict[str, _Places]:
    """Where each event that may come next leads. A store leads past all that follow it."""
    steps = _next_events(blocks, places, skipped="")
    if _STORE in steps:
        beyond = _next_events(blocks, steps[_STORE], skipped=_STORE)
        steps[_STORE] = frozenset((b, at - 1) for each in beyond.values() for b, at in each)
    return steps


def _next_events(
    blocks: Blocks, places: Iterable[tuple[int, int]], skipped: str
) -> dict[str, _Places]:
    found: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
    pending, seen = list(places), set(places)
    while pending:
        number, position = pending.pop()
        block = blocks[number]
        if position == len(block.events):
            following = [(successor, 0) for successor in block.successors]
        elif block.events[position] == skipped:
            following = [(number, position + 1)]
        else:
            following = []
            found[block.events[position]].add((number, position + 1))
        pending += [place for place in following if place not in seen]
        seen.update(following)
    return {event: frozenset(after) for event, after in found.items()}


def _in_layout_order(blocks: Blocks) -> list[str]:
    events = (event for block in blocks.values() for event in block.events)
    return [event for event in events if event not in (_STORE, _END)]


def _read_blocks(body: str) -> Blocks:
    _, *parts = _BLOCK.split(body)
    blocks = {}
    for number, text in zip(parts[::2], parts[1::2], strict=True):
        listed = "".join(_SUCCESSORS.findall(text))
        successors = tuple(map(int, re.findall(r"%bb\.(\d+)", listed)))
        events = filter(None, (_event(*found) for found in _INSTRUCTION.findall(text)))
        blocks[int(number)] = Block((*events, *(() if successors else (_END,))), successors)
    return blocks


def _event(opcode: str, rest: str) -> str | None:
    operands, _, memory = rest.partition(" :: ")
    if opcode in ("BUNDLE", "INLINEASM") or "addrspace 5" in memory:  # spills come and go
        return None
    orderings = sorted(set(_ORDERING.findall(memory)))
    if orderings or _SYNCHRONISES.match(opcode):
        # The immediates have the counts of a wait, and the cache policy of an access.
        immediates = _IMMEDIATE.findall(operands.partition(";")[0])
        return " ".join([*orderings, opcode.removesuffix("_agpr"), *immediates])
    return _STORE if "store " in memory else None
