"""What a vector mnemonic computes, as far as the proof must know.

The list of operations that stay within a lane is one of what is known. So an instruction that
nobody has thought of ends the proof.
"""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

NOTHING: Final = 0
LANEWISE: Final = 1
PACKED: Final = 2
COMPARE: Final = 3
CARRY: Final = 4
MOVE_PAIR: Final = 5
SWAP: Final = 6
ONE_LANE: Final = 7
ACROSS_LANES: Final = 8
MATRIX: Final = 9
UNKNOWN: Final = 10

_ACTIONS: Final = {
    r"nop": NOTHING,
    r"cmpx?_\w+": COMPARE,
    r"(?:add|sub|subrev)_co_\w+|(?:addc|subb|subbrev)_\w+": CARRY,
    r"mov_b64|pk_mov_b32": MOVE_PAIR,
    r"swap_b(?:16|32)": SWAP,
    r"(?:readlane|writelane|readfirstlane)_b32": ONE_LANE,
    r"permlanex?(?:16|32|64)_\w+": ACROSS_LANES,
    r"(?:mfma|smfmac|wmma|swmmac)_\w+": MATRIX,
    r"pk_(?:add|sub|mul|fma|mad|min|max|lshlrev|lshrrev|ashrrev)\w*": PACKED,
    r"(?:s_)?(?:mov_|accvgpr_|cndmask|add|sub|mul|ma[cd]|fma|min|max|med3|and|x?n?or|not|lsh[lr]"
    r"|ashr|bf[eim]|bfrev|bcnt|mbcnt|ffb|cl[sz]|ctz|cvt_(?!scale_)|rcp|rsq|sqrt|exp|log|sin|cos|tanh"
    r"|fract|floor|ceil|trunc|rndne|frexp|ldexp|div_|align|perm_b32|m?q?sad|lerp|cube|trig_preop|xad"
    r"|pack|bitop3|dot|sat_pk|prng)\w*": LANEWISE,
}
# Encodings that differ only in where they keep an operand.
_SAME_OPERATIONS: Final = {
    **dict.fromkeys(["fmac", "fmaak", "fmamk"], "fma"),
    **dict.fromkeys(["mac", "madak", "madmk"], "mad"),
    **{"dot2c": "dot2", "dot2acc": "dot2", "dot4c": "dot4", "dot8c": "dot8"},
    **{"subrev": "sub", "subbrev": "subb", "lshlrev": "lshl", "lshrrev": "lshr", "ashrrev": "ashr"},
}
_COMMUTES: Final = re.compile(r"(?:add|mul_|m(?:in|ax)(?!_legacy)|fma|mad|and|x?n?or|xad)\w*")
_TYPE: Final = re.compile(r"(?<=_)(?:bf|fp|[biuf])\d+(?=_|$)")
_FLOAT: Final = re.compile(r"_(?:bf|fp|f)\d+")
_WHOLE_SOURCES: Final = re.compile(r"v_(?:dot|m?q?sad|sat_pk|cvt_scale|cvt_pk_f32|cvt_f32_bf16)")
_WHOLE_RESULT: Final = re.compile(r"v_(?:cvt_(?:scalef32_)?pk|pack|m?q?sad|cmp)")
_PACKS_TWO_BYTES: Final = re.compile(r"v_cvt_(?:scalef32_)?pk_(?:fp|bf)8_")
_PACKS_HALVES: Final = re.compile(r"v_(?:pack_|cvt_pk\w*_(?:bf|[fiu])16_[fiu](?:16|32)$)")
_INSERTS: Final = re.compile(r"v_(?:cvt_(?:scalef32_)?sr_|cvt_scalef32_(?:pk_fp4|f16)|ashr_pk)")
# In gfx9 these keep the high half of their result, which all others clear.
_KEEPS_HIGH_HALF: Final = re.compile(
    r"v_(?:(?:mad|fma|div_fixup)(?!_legacy)|mac|m(?:in|ax|ed)3|(?:add|sub)_i16|bitop3)"
)


@final
class VectorForm:
    def __init__(self, name: str, generation: int) -> None:
        actions = [code for pattern, code in _ACTIONS.items() if re.fullmatch(pattern, name[2:])]
        self.action: i64 = actions[0] if actions else UNKNOWN
        first, *rest = name.removeprefix("v_").removeprefix("pk_").split("_")
        self.is_reversed = first in _SAME_OPERATIONS and first.endswith("rev")
        self.operation = "_".join([_SAME_OPERATIONS.get(first, first), *rest])
        self.writes_high_half = "mixhi" in name
        self.operation = self.operation.replace("mixhi", "mixlo")
        if first == "accvgpr":
            self.operation = "mov_b32"
        self.commutes = _COMMUTES.fullmatch(self.operation) is not None
        self.is_float = _FLOAT.search(name) is not None and "ubyte" not in name
        self.is_double = "f64" in name
        self.is_wide = "64" in name
        self.is_mixed = "_mix" in name  # each source is a word or a half, by its modifiers
        types = _TYPE.findall(name) or [""]
        has_halves = types[-1].endswith("16") and not self.is_mixed
        self.has_half_sources = has_halves and not _WHOLE_SOURCES.match(name)
        self.has_whole_addend = self.operation in ("mad_u32_u16", "mad_i32_i16")
        self.packs_two_bytes = _PACKS_TWO_BYTES.match(name) is not None
        is_half = types[0].endswith("16") and not _WHOLE_RESULT.match(name)
        self.inserts = _INSERTS.match(name) is not None  # into some part of its old result
        self.has_half_result = (is_half or self.packs_two_bytes) and not self.inserts
        # The width of each part, if it converts two sources and packs the results.
        self.packed_width: i64 = (
            8 if self.packs_two_bytes else 16 if _PACKS_HALVES.match(name) else 0
        )
        self.keeps_high_half = self.packs_two_bytes or generation > 9
        if generation == 9 and _KEEPS_HIGH_HALF.match(name):
            self.keeps_high_half = True


@cache
def vector_form_of(name: str, generation: int) -> VectorForm:
    return VectorForm(name, generation)
