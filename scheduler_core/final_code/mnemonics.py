"""What a mnemonic says of its instruction: the unit that runs it, and the roles of its operands.

The source is AMD's manual for each instruction set, from GCN 3 to CDNA 4 and RDNA 4.
"""

import re
from functools import cache
from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.operands import EXEC_BITS, M0_BIT, VCC_BITS

# The units.
SALU: Final = 0
VALU: Final = 1
SMEM: Final = 2
VMEM: Final = 3
LDS: Final = 4
OTHER: Final = 5

_ENCODING: Final = re.compile(r"_(?:e32|e64|sdwa|dpp|dual|nc)(?=_|$)")
_VECTOR_MEMORY: Final = re.compile(r"(?:global|t?buffer|scratch|flat|image|cluster|tensor)_")
_SCALAR_MEMORY: Final = re.compile(
    r"s_(?:(?:buffer_|scratch_)?(?:load|store|atomic|prefetch)|mem(?:real)?time|dcache|gl1_inv"
    r"|sendmsg_rtn|get_barrier_state)"
)
_CACHE_OPERATION: Final = re.compile(r"\w+_(?:wb|inv)\w*|s_dcache\w+")
_LDS_ATOMIC: Final = re.compile(r"ds_(?!read|load|write|store|b?permute|swizzle|nop|\w+_load$)")
_LDS_RESULT: Final = re.compile(r"read|load|rtn|permute|swizzle|append|consume|ordered_count")
_NO_RESULT: Final = re.compile(
    r"s_(?:cmp|bitcmp|c?branch|set|wait|nop|barrier|delay|clause|endpgm|sleep|sendmsg|trap|inst_"
    r"|icache|ttrace|denorm_mode|round_mode|code_end|wakeup|version|(?:inc|dec)perf|add_pc|rfe)"
    r"|v_nop"
)
_CARRIES_OUT: Final = re.compile(
    r"v_(?:(?:add|sub|subrev)_co_|addc_|subb_|subbrev_|div_scale|mad_(?:co_)?[iu]64_)"
)
_CARRIED_OUT_BEFORE_GFX9: Final = re.compile(r"v_(?:add|sub|subrev)_[iu]32")
_SWAPS: Final = re.compile(r"v_(?:swap_|permlane\d+_swap)")
_ACCUMULATES: Final = re.compile(
    r"v_(?:(?:pk_)?f?mac_|dot\d(?:c|acc)_|smfmac|swmmac|cvt_pkaccum)"
    r"|s_(?:addk|mulk|cmovk?_|bitset|fmac)"
)
_TRANSCENDENTAL: Final = re.compile(r"v_(?:s_)?(?:exp|log|rcp|rsq|sqrt|sin|cos|tanh)_")
_READS_M0: Final = re.compile(
    r"[sv]_movrel|s_sendmsg|s_ttracedata$|v_interp|ds_(?:gws|append|consume|ordered|\w+_addtid)"
)
_WRITES_EXEC: Final = re.compile(r"v_cmpx|s_\w+_(?:save|wr)exec")


@final
class Opcode:
    def __init__(self, mnemonic: str, generation: int) -> None:
        name = _ENCODING.sub("", mnemonic)
        self.name = name  # without the words that only choose an encoding
        self.unit: i64 = _unit_of(name)
        self.is_access = self.unit in (SMEM, VMEM, LDS)
        self.is_cache_operation = self.is_access and bool(_CACHE_OPERATION.fullmatch(name))
        self.is_atomic = "_atomic" in name or bool(_LDS_ATOMIC.match(name))
        self.is_store = not self.is_atomic and bool(re.search("_store|^ds_write", name))
        self.is_barrier = name.startswith("s_barrier")
        self.is_wait = name.startswith("s_wait")
        self.is_call = name.startswith(("s_swappc", "s_swap_pc", "s_call"))
        self.is_mfma = name.startswith(("v_mfma", "v_smfmac"))
        self.is_wmma = name.startswith(("v_wmma", "v_swmmac"))
        self.is_dot = name.startswith("v_dot")
        self.is_transcendental = bool(_TRANSCENDENTAL.match(name))
        self.swaps = bool(_SWAPS.match(name))  # both operands are sources and results
        self.accumulates = bool(_ACCUMULATES.match(name))  # its result is its last source too
        self.result_count: i64 = self._result_count(generation)
        self.implicit_reads = M0_BIT if _READS_M0.match(name) else 0
        if name.startswith(("v_div_fmas", "s_cbranch_vcc")):
            self.implicit_reads = VCC_BITS
        self.implicit_writes = EXEC_BITS if _WRITES_EXEC.match(name) else 0

    def _result_count(self, generation: int) -> i64:
        """How many of its first operands are results. For an atomic, its modifiers decide."""
        name = self.name
        if self.unit == LDS:
            return 1 if _LDS_RESULT.search(name) else 0
        if self.is_access:
            has_none = self.is_store or self.is_atomic or self.is_cache_operation
            return 0 if has_none or "prefetch" in name or "_lds" in name else 1
        if self.unit == OTHER or _NO_RESULT.match(name):
            return 0
        if name.startswith("v_cmpx") and generation >= 10:
            return 0
        if generation < 9 and _CARRIED_OUT_BEFORE_GFX9.fullmatch(name):
            return 2
        return 2 if self.swaps or _CARRIES_OUT.match(name) else 1


@cache
def opcode_of(mnemonic: str, generation: int) -> Opcode:
    return Opcode(mnemonic, generation)


def _unit_of(name: str) -> i64:
    if name.startswith("v_"):
        return VALU
    if name.startswith("s_"):
        return SMEM if _SCALAR_MEMORY.match(name) else SALU
    if name.startswith("ds_"):
        return LDS
    return VMEM if _VECTOR_MEMORY.match(name) else OTHER
