"""The operands of an instruction as text: its words, its numbers and the counts of a wait."""

import re
from functools import lru_cache
from math import prod
from typing import Final

from mypy_extensions import i64

from scheduler_core.asm.expressions import constant_value

_FLAGS: Final = frozenset(
    """
    offen idxen addr64 glc slc dlc scc sc0 sc1 nt nv lds gds tfe lwe clamp high row_mirror
    row_half_mirror unorm da r128 d16 done compr vm scale_offset matrix_a_reuse matrix_b_reuse
    """.split()  # noqa: SIM905
)
_NAMED_VALUE: Final = re.compile(r"[a-z_]\w*:")
_WORD: Final = re.compile(r"(?:[^\s,\[(]|\[[^\]]*\]|\([^)]*\))+")
_SPACED_OPERATOR: Final = re.compile(r" ?([:+*]) ?| (?=[\])])|(?<=[\[(]) ")
_SPACED_ARITHMETIC: Final = re.compile(r"(?<=[\d)]) ?(<<|>>|[/&^%]|- |\| ) ?(?=[\d(])")
_NUMBER: Final = re.compile(r"-?(?:0x[0-9a-f]{1,16}|0b[01]{1,32}|0|[1-9]\d{0,18})")
_REGISTER_RANGE: Final = re.compile(r"\b(v|s|a|acc|ttmp)\[([^:\]]+)(?::([^:\]]+))?\]")
_ACCUMULATOR: Final = re.compile(r"\bacc(?=[\d\[])")
_NAMED_COUNT: Final = re.compile(r"(\w+?cnt)(?:_sat)? ?\(((?:[^()]|\([^()]*\))*)\)")
# Their operands have a syntax of their own.
_SYMBOLIC: Final = ("s_wait", "s_delay_alu", "s_branch", "s_cbranch", "s_setreg", "s_getreg", "exp")


def is_modifier(word: str) -> bool:
    """Whether it is a flag such as `glc` or a named value such as `offset:4`, and no operand."""
    return word in _FLAGS or _NAMED_VALUE.match(word) is not None


def words_of(operands: str) -> list[str]:
    """The operands and modifiers, however they are spaced. Brackets stay within their word."""
    return [word.replace(" ", "") for word in _WORD.findall(_SPACED_OPERATOR.sub(r"\1", operands))]


def integer_in(text: str) -> int | None:
    """The value of a number, or of a sum of products as templates write them."""
    summands = [each.split("*") for each in text.split("+")]
    if not all(_NUMBER.fullmatch(factor) for each in summands for factor in each):
        return None
    return sum([prod([int(factor, 0) for factor in each]) for each in summands])


@lru_cache(maxsize=4096)
def wait_counts(mnemonic: str, operands: str, generation: int) -> list[tuple[str, int]]:
    """The counters that a wait names, with their counts. One that is not known is left out."""
    value = constant_value(operands.rpartition(",")[2])
    if value is None:
        named = [(name, constant_value(count)) for name, count in _NAMED_COUNT.findall(operands)]
        return [(name, count) for name, count in named if count is not None]
    if mnemonic == "s_waitcnt":
        return _packed_counts(value, generation)
    counters = mnemonic.split("_")[2:]
    values = [value >> 8 & 63, value & 63] if len(counters) == 2 else [value]
    return list(zip(counters, values, strict=False))


def _packed_counts(value: int, generation: int) -> list[tuple[str, int]]:
    """The fields of `s_waitcnt`'s immediate. One with all its bits set waits for nothing."""
    if generation >= 11:
        vector, local = value >> 10 & 63, value >> 4 & 63
    else:
        vector = value & 15 | (value >> 10 & 48 if generation >= 9 else 0)
        local = value >> 8 & (63 if generation == 10 else 15)
    fields = [
        ("vmcnt", vector, 63 if generation >= 9 else 15),
        ("lgkmcnt", local, 63 if generation >= 10 else 15),
    ]
    return [(name, count) for name, count, largest in fields if count < largest]


def as_llvm_prints(instruction: str) -> str:
    """The instruction with its arithmetic done, and with commas between its operands only.

    People write `acc[4*2:4*2+3], offset: 0x10` where LLVM prints `a[8:11] offset:16`.
    """
    if instruction.startswith("v_dual") and "::" in instruction:
        return " :: ".join([as_llvm_prints(half.strip()) for half in instruction.split("::")])
    if not _may_be_hand_written(instruction) or instruction.startswith(_SYMBOLIC):
        return instruction
    return _respelt(instruction)


def _may_be_hand_written(instruction: str) -> bool:
    """A quick look for whatever `_respelt` could change. It may be true for other text too."""
    size: i64 = len(instruction)
    before: i64 = 0
    in_mnemonic, has_colon = True, False
    in_operand = False  # the current word follows the mnemonic or a comma
    for at in range(size):
        code: i64 = ord(instruction[at])
        is_unusual = False
        has_colon = code == ord(":") or (has_colon and code != ord("["))
        if code == ord(" "):
            in_operand, in_mnemonic = in_mnemonic or before == ord(","), False
            is_unusual = before == ord(":") or _starts_unusually(instruction, at + 1, in_operand)
        elif code == ord(":"):
            is_unusual = (in_operand and before > ord("9")) or instruction.startswith("0x", at + 1)
        elif code == ord("]"):
            is_unusual = in_operand and not has_colon  # one register, which needs no brackets
        elif code == ord("-"):
            is_unusual = ord("0") <= before <= ord("9")
        elif code < ord("A"):
            is_unusual = ord("%") <= code <= ord("+") or code == ord("/") or code >= ord("<")
        if is_unusual:
            return True
        before = code
    return False


def _starts_unusually(instruction: str, at: i64, is_after_comma: bool) -> bool:
    """Whether a word is a modifier after a comma, an operand after none, or an `acc` register."""
    if at + 1 >= len(instruction):
        return not is_after_comma
    first: i64 = ord(instruction[at])
    second: i64 = ord(instruction[at + 1])
    is_name = first >= ord("a") and second >= ord("a")
    if not is_after_comma:
        return not is_name
    if not is_name or first == ord("v") or first == ord("e"):
        return False
    return instruction.startswith("acc", at) or instruction[at:].partition(" ")[0] in _FLAGS


def _respelt(instruction: str) -> str:
    mnemonic, _, rest = instruction.partition(" ")
    rest = _SPACED_ARITHMETIC.sub(lambda found: found[1].strip(), _ACCUMULATOR.sub("a", rest))
    operands: list[str] = []
    modifiers: list[str] = []
    for word in words_of(rest):
        # Once modifiers have begun, `a16` is one too.
        if is_modifier(word) or modifiers:
            name, colon, value = word.partition(":")
            modifiers.append(name + colon + _computed(value))
        else:
            operands.append(_REGISTER_RANGE.sub(_computed_range, _computed_operand(word)))
    return " ".join([mnemonic, ", ".join(operands), *modifiers]).rstrip()


def _computed(text: str) -> str:
    value = constant_value(text)
    return text if value is None else str(value)


def _computed_operand(word: str) -> str:
    return word if _NUMBER.fullmatch(word) else _computed(word)


def _computed_range(found: re.Match[str]) -> str:
    first, last = _computed(found[2]), _computed(found[3] or found[2])
    return f"{found[1]}{first}" if first == last else f"{found[1]}[{first}:{last}]"
