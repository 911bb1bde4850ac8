"""Faults to plant in assembly. They read it by patterns of their own, and not as the check does."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from random import Random
from typing import Final, NamedTuple

_REGISTER: Final = re.compile(r"\b([vsa])(?:(\d+)\b|\[(\d+):(\d+)\])")
_HAS_RESULT: Final = re.compile(
    r"\t(?:v_(?!cmp|nop)|s_(?:add|sub|mul|lsh|and|or|xor|mov|csel)|\w+_(?:load|read))(?!.* lds)"
)
_SOURCE: Final = re.compile(r"(?<=, )(?:([vs])(\d+)|(\d+))(?=,|$| )")
_PRODUCT: Final = re.compile(r"\tv_(?:mul_f32_e32|pk_mul_f32) (\S+), (\S+), (\S+)")
_SUM: Final = re.compile(r"\tv_(?:add_f32_e32|pk_add_f32) (\S+), (\S+), (\S+)")
_REACH: Final = 24  # instructions between a product and the sum that may take it in


class Fault(NamedTuple):
    edits: dict[int, str]  # by line: its new text

    def planted_in(self, lines: list[str]) -> str:
        return "\n".join(self.edits.get(number, line) for number, line in enumerate(lines))

    def describe(self, lines: list[str]) -> str:
        changes = (f"{lines[n].strip()} => {new.strip()}" for n, new in self.edits.items())
        return f"line {min(self.edits) + 1}: {'; '.join(changes)}"


_Run = list[tuple[int, str]]  # instructions with no label or branch between them, by their lines


def faults_in(lines: list[str], kernel: str, random: Random) -> dict[str, list[Fault]]:
    """By kind, all that can be planted in one kernel of a file."""
    runs = list(_runs(lines, kernel))
    return {kind: [f for run in runs for f in find(run, random)] for kind, find in _KINDS.items()}


def _runs(lines: list[str], kernel: str) -> Iterator[_Run]:
    start = next(n for n, line in enumerate(lines) if line.startswith(f"{kernel}:"))
    run: _Run = []
    for number in range(start, len(lines)):
        line = lines[number]
        if line.startswith((".LBB", ".Lfunc_end", "\ts_cbranch", "\ts_branch", "\ts_endpgm")):
            yield run
            run = []
        elif re.match(r"\t[a-z]", line):
            run.append((number, line))
        if line.startswith(".Lfunc_end"):
            return


def _registers(text: str) -> set[str]:
    return {
        f"{file}{number}"
        for file, single, first, last in _REGISTER.findall(text.partition(";")[0])
        for number in range(int(single or first), int(single or last) + 1)
    }


def _result(line: str) -> set[str]:
    return _registers(line.partition(",")[0]) if _HAS_RESULT.match(line) else set()


def _swaps(run: _Run, _: Random) -> Iterator[Fault]:
    """Of two neighbours, where one writes what the other reads."""
    for (first, one), (second, other) in pairwise(run):
        sources = [_registers(each.partition(",")[2]) for each in (one, other)]
        if _result(one) & sources[1] or _result(other) & sources[0]:
            yield Fault({first: other, second: one})


def _dropped(start: str) -> Callable[[_Run, Random], Iterator[Fault]]:
    return lambda run, _: (Fault({number: ""}) for number, line in run if re.match(start, line))


def _changed_operands(run: _Run, random: Random) -> Iterator[Fault]:
    """A source becomes the next register or the next number."""
    for number, line in run:
        if sources := list(_SOURCE.finditer(line.partition(";")[0].rstrip())):
            old = random.choice(sources)
            new = f"{old[1] or ''}{int(old[2] or old[3]) ^ 1}"
            yield Fault({number: line[: old.start()] + new + line[old.end() :]})


def _fusions(run: _Run, _: Random) -> Iterator[Fault]:
    """A sum takes in the product that it reads, while the factors are still in their registers."""
    for at, (number, line) in enumerate(run):
        product = _PRODUCT.fullmatch(line)
        for later, other in run[at + 1 : at + _REACH] if product else []:
            assert product is not None
            found = _SUM.fullmatch(other)
            if found and product[1] in found.group(2, 3) and found[2] != found[3]:
                addend = found[3] if found[2] == product[1] else found[2]
                name = "v_pk_fma_f32" if "pk_" in line else "v_fma_f32"
                fused = f"\t{name} {found[1]}, {product[2]}, {product[3]}, {addend}"
                is_overwritten = product[1] in product.group(2, 3)
                yield Fault({later: fused} | ({number: ""} if is_overwritten else {}))
            if _result(other) & _registers(line):
                break


_KINDS: Final = {
    "swapped dependent instructions": _swaps,
    "a dropped wait": _dropped(r"\ts_wait(?:cnt\b|cnt_vscnt|_\w+cnt)"),
    "a dropped s_nop": _dropped(r"\ts_nop"),
    "a changed operand": _changed_operands,
    "a fused multiply": _fusions,
}
