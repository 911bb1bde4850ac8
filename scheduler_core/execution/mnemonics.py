"""What each arithmetic mnemonic does, from AMD's ISA manuals for GCN, CDNA and RDNA 1 to 4.

A pattern gives the sources of the step. A digit is an operand, counted from the result, `-` is 0,
`~` has every bit set, `L` is the lane's number, and any other letter is a constant of `CONSTANTS`.
"""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.execution import arithmetic as alu
from scheduler_core.execution import steps

# Shapes that the decoder takes apart.
NOTHING: Final = -1
ACCESS: Final = -2
SPECIAL: Final = -3
SHUFFLE: Final = -4

CONSTANTS: Final = {"-": 0, "~": -1, "a": 1, "b": 2, "c": 3, "d": 4, "B": 8, "H": 16, "T": 24}

_SPELLING: Final = re.compile(r"_(?:e32|e64|sdwa|dpp|nc|legacy|dual|num)(?=_|$)")
_NO_RESULT: Final = re.compile(
    r"s_(?:wait|nop|barrier|delay|clause|c?branch|endpgm|set|sleep|sendmsg(?!_rtn)|sched|trap|"
    r"inst_|[id]cache|gl1|prefetch|ttrace|denorm|round|code_end|wakeup|version|incperf|decperf|"
    r"store|atomic|buffer_(?:store|atomic|prefetch))|v_nop|exp|ds_(?:nop|gws)"
    r"|(?:buffer|global)_(?:wb|inv|gl[01]_inv)"
)
_ACCESS: Final = re.compile(r"(?:s_(?:buffer_)?load|ds|global|flat|scratch|t?buffer|image)_")
_SHUFFLE: Final = re.compile(r"ds_(?:bpermute_b32|swizzle)|v_permlane(?:x?16|32|64)_(?:swap_)?b32")
_COMPARISON: Final = re.compile(r"[sv]_cmp[xk]?_([a-z]+)_([iuf])(16|32|64)")
_OUTCOMES: Final = {
    **{"f": 0, "lt": 1, "eq": 2, "le": 3, "gt": 4, "lg": 5, "ne": 5, "ge": 6, "t": 7},
    **{"u": 0, "nge": 1, "nlg": 2, "ngt": 3, "nle": 4, "neq": 5, "nlt": 6, "o": 7},
}
_SPECIAL: Final = re.compile(
    r"s_(?:getpc|get_pc|swappc|swap_pc|call|bfe_|pack_|bitcmp|bitset|nand_b|nor_b|xnor_b|getreg)"
    r"|v_(?:swap_b32|pk_mov_b32|mov_b64|m(?:in|ax|ed)3_[iu]32|(?:minmax|maxmin)_[iu]32|bitop3_b32"
    r"|cvt_f64_[iu]32|cvt_[iu]32_f64|m(?:in|ax)_f64|div_scale|xnor_b32|alignbyte)"
)

_OF_BOTH: Final = {
    alu.MULTIPLY: "mul_lo_u32 mul_i32 mul_lo_u16 12; mulk_i32 01; mad_u16 mad_i16 123",
    alu.HIGH: "mul_hi_u32 12",
    alu.HIGH_SIGNED: "mul_hi_i32 12",
    alu.LEAST: "min_u32 min_u16 12",
    alu.LEAST_SIGNED: "min_i32 min_i16 12",
    alu.MOST: "max_u32 max_u16 12",
    alu.MOST_SIGNED: "max_i32 max_i16 12",
    alu.SHIFT_RIGHT: "lshr_b32 12; lshrrev_b32 lshrrev_b16 21",
    alu.SHIFT_SIGNED: "ashr_i32 12; ashrrev_i32 ashrrev_i16 21",
    alu.SHIFT_LEFT: "lshl_b32 12; lshlrev_b32 lshlrev_b16 21; lshl_add_u32 123; "
    "lshl1_add_u32 1a2; lshl2_add_u32 1b2; lshl3_add_u32 1c2; lshl4_add_u32 1d2",
    alu.ABSOLUTE: "abs_i32 1",
    alu.SIGNED_FIELD: "bfe_i32 123; sext_i32_i8 1-B; sext_i32_i16 1-H",
    alu.COUNT_ONES: "bcnt1_i32_b32 1; bcnt_u32_b32 12",
    alu.LEADING_ZEROS: "flbit_i32_b32 ffbh_u32 clz_i32_u32 1",
    alu.TRAILING_ZEROS: "ff1_i32_b32 ffbl_b32 ctz_i32_b32 1",
    alu.REVERSE: "brev_b32 bfrev_b32 1",
    alu.MASK: "bfm_b32 12",
    alu.FROM_UNSIGNED: "cvt_f32_u32 1",
    alu.FROM_SIGNED: "cvt_f32_i32 1",
    alu.TO_UNSIGNED: "cvt_u32_f32 1",
    alu.TO_SIGNED: "cvt_i32_f32 1",
    alu.RECIPROCAL: "rcp_f32 rcp_iflag_f32 1",
    alu.ADD_FLOAT: "add_f32 12",
    alu.SUBTRACT_FLOAT: "sub_f32 12; subrev_f32 21",
    alu.DIVIDE_FLOAT: "div_fixup_f32 32",  # The last step of a division has both its operands.
    alu.FLOOR: "floor_f32 1",
    alu.CEILING: "ceil_f32 1",
    alu.NEAREST: "rndne_f32 1",
    alu.LEAST_FLOAT: "min_f32 12",
    alu.MOST_FLOAT: "max_f32 12",
    alu.TRUNCATE: "trunc_f32 1",
    alu.MULTIPLY_FLOAT: "mul_f32 12; fmac_f32 mac_f32 120; "
    "fma_f32 mad_f32 fmamk_f32 madmk_f32 fmaak_f32 madak_f32 123",
}
_OF_VECTORS: Final = {
    alu.MOVE: "mov_b32 mov_b16 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32 1",
    alu.ADD: "add_u32 add_i32 add_u16 add_i16 12; add3_u32 123",
    alu.SUBTRACT: "sub_u32 sub_i32 sub_u16 sub_i16 12; subrev_u32 subrev_i32 subrev_u16 21",
    alu.AND: "and_b32 and_b16 12",
    alu.OR: "or_b32 or_b16 12; or3_b32 123",
    alu.XOR: "xor_b32 xor_b16 12; xor3_b32 123; not_b32 not_b16 1~",
    alu.SHIFT_OR: "lshl_or_b32 123",
    alu.ADD_SHIFT: "add_lshl_u32 123",
    alu.AND_OR: "and_or_b32 123",
    alu.XOR_ADD: "xad_u32 123",
    alu.FIELD: "bfe_u32 123; cvt_u32_u16 1-H",
    alu.BLEND: "bfi_b32 123",
    alu.MULTIPLY_24: "mul_u32_u24 12; mad_u32_u24 123",
    alu.MULTIPLY_SIGNED_24: "mul_i32_i24 12; mad_i32_i24 123",
    alu.HIGH_24: "mul_hi_u32_u24 12",
    alu.HIGH_SIGNED_24: "mul_hi_i32_i24 12",
    alu.ALIGN: "alignbit_b32 123",
    alu.PERMUTE: "perm_b32 123",
    alu.COUNT_BELOW: "mbcnt_lo_u32_b32 mbcnt_hi_u32_b32 12L",
    alu.FROM_UNSIGNED: "cvt_f32_ubyte0 cvt_f32_ubyte1 cvt_f32_ubyte2 cvt_f32_ubyte3 1",
    alu.MULTIPLY: "mad_u32_u16 mad_i32_i16 123",
}
_WIDE: Final = {
    alu.SHIFT_LEFT: "lshl_b64 12; lshlrev_b64 21; lshl_add_u64 123",
    alu.SHIFT_RIGHT: "lshr_b64 12; lshrrev_b64 21",
    alu.SHIFT_SIGNED: "ashr_i64 12; ashrrev_i64 21",
    alu.ADD: "add_u64 12",
    alu.SUBTRACT: "sub_u64 12",
    alu.MULTIPLY: "mad_u64_u32 mad_co_u64_u32 234",
    alu.MULTIPLY_SIGNED: "mad_i64_i32 mad_co_i64_i32 234",
    alu.MULTIPLY_WIDE: "mul_u64 12",
    alu.COUNT_ONES: "bcnt1_i32_b64 1",
    alu.LEADING_ZEROS: "flbit_i32_b64 clz_i32_u64 1",
    alu.TRAILING_ZEROS: "ff1_i32_b64 ctz_i32_b64 1",
}
_VECTOR_CARRIES: Final = {
    alu.ADD: "add_co_u32 23; addc_co_u32 addc_u32 add_co_ci_u32 234",
    alu.SUBTRACT: "sub_co_u32 23; subrev_co_u32 32; subb_co_u32 subb_u32 sub_co_ci_u32 234; "
    "subbrev_co_u32 subbrev_u32 subrev_co_ci_u32 324",
}
# A signed sum sets SCC on overflow, which compiled code does not read.
_SCALAR_CARRIES: Final = {
    alu.ADD: "add_u32 add_i32 add_co_u32 add_co_i32 12; addk_i32 addk_co_i32 01; "
    "addc_u32 add_co_ci_u32 12S",
    alu.SUBTRACT: "sub_u32 sub_i32 sub_co_u32 sub_co_i32 12; subb_u32 sub_co_ci_u32 12S",
}
_BITWISE: Final = {
    alu.MOVE: "mov movk 1",
    alu.AND: "and 12",
    alu.OR: "or 12",
    alu.XOR: "xor 12; not 1~",
    alu.AND_NOT: "andn2 and_not1 12",
    alu.OR_NOT: "orn2 or_not1 12",
}
_SAVING: Final = {
    alu.AND: "and 1EE",
    alu.OR: "or 1EE",
    alu.XOR: "xor 1EE",
    alu.AND_NOT: "andn2 and_not1 1EE; andn1 and_not0 E1E",
    alu.OR_NOT: "orn2 or_not1 1EE; orn1 or_not0 E1E",
}
_SETS_SCC: Final = re.compile(r"s_(?:and|or|xor|not|lsh[lr]_|ashr|m(?:in|ax)_[iu]|abs|bcnt)")


@final
class Meaning:
    """In a pattern, `S` is SCC and `E` is EXEC."""

    def __init__(self, name: str, action: i64, code: i64 = 0, pattern: str = "") -> None:
        self.name = name
        self.action = action
        self.code = code
        self.pattern = pattern
        self.sets_scc = _SETS_SCC.match(name) is not None
        self.is_short = name.endswith(("_u16", "_i16", "_b16")) and name.startswith("v_")
        self.has_short_literal = name.startswith(("s_movk", "s_addk", "s_mulk", "s_cmpk"))
        self.is_irregular = self.is_short or self.has_short_literal or "ubyte" in name
        self.is_irregular |= name.startswith(("v_mbcnt_hi", "v_bfe_"))


@cache
def meaning_of(mnemonic: str) -> Meaning:
    name = _SPELLING.sub("", mnemonic).replace("v_s_rcp", "s_rcp")
    if name in ("s_barrier", "s_barrier_wait"):
        return Meaning(name, steps.BARRIER)
    if _SHUFFLE.match(name):
        return Meaning(name, SHUFFLE)
    if _NO_RESULT.match(name):
        return Meaning(name, NOTHING)
    if _ACCESS.match(name):
        return Meaning(name, ACCESS)
    if _SPECIAL.match(name):
        return Meaning(name, SPECIAL)
    if name.startswith(("v_cmp", "s_cmp")):
        action = steps.VECTOR_COMPARE if name[0] == "v" else steps.SCALAR_COMPARE
        return Meaning(name, action, _relation(name), "12")
    known = _table().get(name)
    return Meaning(name, known[0], known[1], known[2]) if known else Meaning(name, steps.FORGET)


def _relation(name: str) -> int:
    found = _COMPARISON.fullmatch(name)
    if found is None or found[1] not in _OUTCOMES or found.group(2, 3) == ("f", "16"):
        return steps.OPAQUE
    if found.group(2, 3) == ("f", "64"):
        return steps.OPAQUE | _OUTCOMES[found[1]] << steps.OF_DOUBLES
    kinds = {"u": 0, "i": steps.SIGNED, "f": steps.FLOAT}
    return _OUTCOMES[found[1]] | kinds[found[2]] | steps.WIDE * (found[3] == "64")


@cache
def _table() -> dict[str, tuple[int, int, str]]:
    groups = [
        ("v_{}", steps.VECTOR, _OF_BOTH),
        ("v_{}", steps.VECTOR, _OF_VECTORS),
        ("v_{}", steps.VECTOR_WIDE, _WIDE),
        ("v_{}", steps.VECTOR_CARRY, _VECTOR_CARRIES),
        ("v_{}", steps.VECTOR_SELECT, {0: "cndmask_b32 cndmask_b16 123"}),
        ("v_{}", steps.READ_LANE, {0: "readlane_b32 12"}),
        ("v_{}", steps.READ_FIRST_LANE, {0: "readfirstlane_b32 1"}),
        ("v_{}", steps.WRITE_LANE, {0: "writelane_b32 12"}),
        ("s_{}", steps.SCALAR, _OF_BOTH),
        ("s_{}", steps.SCALAR_WIDE, _WIDE),
        ("s_{}", steps.SCALAR_CARRY, _SCALAR_CARRIES),
        ("s_{}", steps.SCALAR_SELECT, {0: "cselect_b32 cselect_b64 12S; cmov_b32 cmov_b64 10S"}),
        *[(f"s_{{}}_{size}", steps.SCALAR_BITS, _BITWISE) for size in ("b32", "b64", "i32")],
        *[(f"s_{{}}_saveexec_{size}", steps.SAVE_EXEC, _SAVING) for size in ("b32", "b64")],
    ]
    table = {}
    for form, action, entries in groups:
        for code, entry in entries.items():
            for words in [each.split() for each in entry.split(";")]:
                for name in words[:-1]:
                    table[form.format(name)] = action, code, words[-1]
    return table
