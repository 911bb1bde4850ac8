"""Each kernel's code from a code object, in the form in which llc prints it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.errors import InputError
from worker.process.child_process import run_program
from worker.process.diagnose import diagnose

_SYMBOL: Final = re.compile(r"^[0-9a-f]+ <(.*)>:$", re.MULTILINE)
_LINE: Final = re.compile(r"^(?:\t(\S.*?) *// ([0-9A-F]+): ([0-9A-F ]+)|; (.*:\d+)$)", re.MULTILINE)
_MOST_NAMED: Final = 32


class _Instruction(NamedTuple):
    text: str
    address: int
    words: list[int]
    place: str


def disassembled(
    objdump: Path, data: bytes, sizes: Mapping[str, int], wave_size: int, seconds: float
) -> dict[str, str]:
    """The kernels that `sizes` names, each with its bytes of code. Raises InputError.

    One with an instruction that this LLVM does not know is left out.
    """
    command = [str(objdump), "--disassemble", "--disassemble-zeroes", "--line-numbers", "-"]
    command.append(f"--mattr=+wavefrontsize{wave_size}")
    if len(sizes) <= _MOST_NAMED and not any("," in name or "\0" in name for name in sizes):
        command.append(f"--disassemble-symbols={','.join(sizes)}")
    try:
        done = run_program(command, data, seconds=seconds)
    except (TimeoutError, OSError) as error:
        raise InputError(f"{objdump.name}: {error}") from None
    if done.status != 0:
        raise InputError(diagnose(objdump.name, done.status, done.stderr)[0])
    _, *parts = _SYMBOL.split(done.stdout)
    listings: dict[str, str] = {}
    for index, name in enumerate(parts[::2]):
        if name in sizes:
            code = list(_instructions(parts, 2 * index + 1, sizes[name]))
            if code and not any(each.text[0] in ".<" for each in code):
                listings[name] = "".join(_with_labels(code))
    return listings


def _instructions(parts: list[str], first: int, size: int) -> Iterator[_Instruction]:
    """Those of one symbol. The labels of hand-written code cut it into several parts."""
    place, end = "", -1
    for index in range(first, len(parts) if size else first + 1, 2):
        for text, address, words, source in _LINE.findall(parts[index]):
            if source:
                place = source
                continue
            at, encoded = int(address, 16), [int(word, 16) for word in words.split()]
            end = at + size if end < 0 else end
            yield _Instruction(text, at, encoded, place)
            if size and at + 4 * len(encoded) >= end:
                return


def _with_labels(code: list[_Instruction]) -> Iterator[str]:
    """A label is named after its offset in the kernel."""
    start, place = code[0].address, ""
    targets = {at: target for at in range(len(code)) if (target := _target(code, at)) is not None}
    labels = {target: f".LBB_{target - start:#x}".replace("-", "") for target in targets.values()}
    for at, each in enumerate(code):
        if each.address in labels:
            yield f"{labels[each.address]}:\n"
        if each.place != place:
            yield f"\t.loc ; {(place := each.place)}\n"
        if at in targets:
            yield f"\t{each.text.rpartition(' ')[0]} {labels[targets[at]]}\n"
        else:
            yield f"\t{each.text}\n"


def _target(code: list[_Instruction], at: int) -> int | None:
    """Where a branch goes, or a jump beyond its reach, which adds to the program counter."""
    this = code[at]
    if this.text.startswith(("s_branch", "s_cbranch")):
        return this.address + 4 + 4 * ((this.words[0] & 0xFFFF ^ 0x8000) - 0x8000)
    if not (this.text.startswith(("s_add_u32", "s_add_co_u32")) and len(this.words) == 2):
        return None
    counters = [e for e in code[max(at - 3, 0) : at] if e.text.startswith(("s_getpc", "s_get_pc"))]
    if counters and any(e.text.startswith(("s_setpc", "s_set_pc")) for e in code[at : at + 5]):
        return counters[-1].address + 4 + (this.words[1] ^ 1 << 31) - (1 << 31)
    return None
