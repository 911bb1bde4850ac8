"""Functions in which %1 lives across a peak, and computing it again would be wrong or right.

The scheduler must leave each hazard alone, and the check must refuse it if it is done by hand.
`+` marks the instructions that a rewrite would copy, and the last line reads the copy.
"""

import re
from typing import NamedTuple

EXEC = "implicit $exec"
INPUTS = 'INLINEASM &"; in", 1, 10, def %0:vgpr_32, 10, def %7:sgpr_32'
PEAK = 'INLINEASM &"", 1, 10, def %90:vreg_256_align2\nINLINEASM &"", 1, 9, %90'
CHEAP = f"+%1:vgpr_32 = V_NOT_B32_e32 %0, {EXEC}"
FLOAT = f"+%1:vgpr_32 = nofpexcept V_ADD_F32_e32 %0, %0, implicit $mode, {EXEC}"
USE = 'INLINEASM &"; out", 1, 9, %1'
NARROW = "$exec = S_MOV_B64 1"
TRIP = """
    %4:sgpr_32 = S_MOV_B32 0
    %8:sreg_64 = COPY $exec
    bb.1:
    %5:sgpr_32 = S_ADD_U32 %4, 1, implicit-def dead $scc
    %4:sgpr_32 = COPY %5
"""
FROM_TRIP = f"+%1:vgpr_32 = V_XOR_B32_e32 %5, %0, {EXEC}"
LATCH = f"""
    %6:sreg_64_xexec = V_CMP_LT_U32_e64 %5, %0, {EXEC}
    $exec = S_ANDN2_B64_term $exec, %6, implicit-def dead $scc
    S_CBRANCH_EXECNZ %bb.1, {EXEC}
    bb.2:
    $exec = S_OR_B64 $exec, %8, implicit-def dead $scc
"""
LOW = f"+undef %1.sub0:vreg_64_align2, %3:sreg_64_xexec = V_ADD_CO_U32_e64 %0, %0, 0, {EXEC}"
HIGH = "%1.sub1:vreg_64_align2"
COMPARE = f"+%3:sreg_64_xexec = V_CMP_LT_U32_e64 7, %0, {EXEC}"


def branch(block):
    return f"S_CMP_LG_U32 %7, 0, implicit-def $scc\nS_CBRANCH_SCC1 %bb.{block}, implicit $scc"


class Case(NamedTuple):
    above: str  # the lines above the peak
    below: str = USE  # those below it, up to the reader
    cause: str = ""  # that the check gives
    runs: bool = False  # the interpreter can show what goes wrong
    after: str = ""  # the lines after the reader

    def lines(self):
        """Those up to the reader, the reader, and the rest."""
        text = "\n".join([INPUTS, self.above, PEAK, self.below])
        *lines, reader = filter(None, map(str.strip, text.splitlines()))
        # The inputs stay live, so that a copy always saves a register.
        kept = "%0, implicit %5" if "%5" in self.above else "%0"
        seen = [f'INLINEASM &"; out", 1, 9, {name}' for name in re.findall(r"^%\d+", reader)]
        return lines, reader, [*self.after.splitlines(), *seen, f"S_ENDPGM 0, implicit {kept}"]

    def body(self):
        lines, reader, rest = self.lines()
        return "\n".join(line.removeprefix("+") for line in [*lines, reader, *rest])

    def rewritten(self):
        """The old body, the new one, and the origin of each new instruction."""
        lines, reader, rest = self.lines()
        marked = [line[1:] for line in lines if line.startswith("+")]
        results = {name for line in marked for name in re.findall(r"%\d+", line.split(" = ")[0])}
        defined = re.compile("|".join(rf"{name}\b" for name in results))
        renamed = [defined.sub(r"\g<0>00", line) for line in [*marked, reader]]
        new = [line.removeprefix("+") for line in [*lines, *renamed, *rest]]
        above = _instructions(lines)
        copies = [~at for at, line in enumerate(above) if line.startswith("+")]
        end = len(above) + len(_instructions([reader, *rest]))
        return self.body(), "\n".join(new), [*range(len(above)), *copies, *range(len(above), end)]


def _instructions(lines):
    starts = re.sub(r" \{\n.*?\}", "", "\n".join(lines), flags=re.DOTALL).splitlines()
    return [line for line in starts if not line.startswith("bb.")]


def made_by(instruction, cause="not pure", runs=False):
    return Case(f"+%1:vgpr_32 = {instruction}", f"{NARROW}\n{USE}", cause, runs)


def read_by(reader, runs=False):
    return Case(CHEAP, f"{NARROW}\n{reader}", "may read threads", runs)


def changing(above, below="", runs=False):
    return Case(above, f"{below}\n{USE}", "may change", runs)


HARMLESS = {
    "plain": Case(CHEAP),
    "narrower-exec": Case(CHEAP, f"{NARROW}\n{USE}"),
    "float": Case(FLOAT),
    "constant-register": Case(f"+%1:vgpr_32 = V_MOV_B32_e32 $src_shared_base_lo, {EXEC}"),
    "stored": Case(CHEAP, f"DS_WRITE_B32_gfx9 %0, %1, 0, 0, {EXEC} :: (store (s32), addrspace 3)"),
    "later-block": Case(f"{CHEAP}\n{branch(2)}\nbb.1:\nS_NOP 0\nbb.2:"),
    "into-a-loop": Case(f"{CHEAP}\nbb.1:", after=f"{branch(1)}\nbb.2:"),
    "within-a-loop": Case(
        f"{TRIP}{FROM_TRIP}\n{branch(3)}\nbb.2:", after=f"bb.3:\n{branch(1)}\nbb.4:"
    ),
    "select": Case(f"{COMPARE}\n+%1:vgpr_32 = V_CNDMASK_B32_e64 0, %0, 0, 5, %3, {EXEC}"),
    "pointer": Case(f"{LOW}\n+{HIGH}, dead %4:sreg_64_xexec = V_ADDC_U32_e64 0, %0, %3, 0, {EXEC}"),
}
HAZARDS = {
    "program-counter": Case(
        f"+%3:sreg_64 = S_GETPC_B64_pseudo\n+%1:vgpr_32 = V_MOV_B32_e32 %3.sub0, {EXEC}\nbb.1:",
        cause="not pure",
        runs=True,
    ),
    "permute": made_by(f"V_PERMLANE64_B32 %0, {EXEC}"),
    "dpp": made_by(f"V_MOV_B32_dpp %0, %0, 1, 15, 15, 0, {EXEC}"),
    "scaled-conversion": made_by(f"nofpexcept V_CVT_SCALE_PK8_F16_FP4_e64 %0, %0, 0, {EXEC}"),
    "load": made_by(f"DS_READ_B32_gfx9 %0, 0, 0, {EXEC} :: (load (s32), addrspace 3)"),
    "may-trap": made_by(f"V_ADD_F32_e32 %0, %0, implicit $mode, {EXEC}"),
    "scalar-state": Case(
        f"+%3:sgpr_32 = S_GET_WAVEID_IN_WORKGROUP\n+%1:vgpr_32 = V_MOV_B32_e32 %3, {EXEC}",
        cause="not pure",
    ),
    "scalar-by-index": Case(
        f"+%3:sgpr_32 = S_MOVRELS_B32 %7, implicit $m0\n+%1:vgpr_32 = V_MOV_B32_e32 %3, {EXEC}",
        cause="not pure",
    ),
    "side-effects": Case(
        f"+%3:sgpr_32 = S_MOV_B32_sideeffects 1\n+%1:vgpr_32 = V_MOV_B32_e32 %3, {EXEC}",
        cause="not pure",
    ),
    "bundle": Case(f"{CHEAP} {{\n+%8:vgpr_32 = V_PERMLANE64_B32 %0, {EXEC}\n+}}", cause="not pure"),
    "m0": made_by(f"V_MOV_B32_e32 $m0, {EXEC}", "may change"),
    "vcc": made_by(f"V_CNDMASK_B32_e32 %0, %0, implicit $vcc, {EXEC}", "may change"),
    "exec-as-data": made_by(f"V_MOV_B32_e32 $exec_lo, {EXEC}", "may change", runs=True),
    "undef-input": made_by(f"V_NOT_B32_e32 undef %0, {EXEC}", "may change"),
    "input-without-def": made_by(f"V_NOT_B32_e32 %9:vgpr_32, {EXEC}", "may change"),
    "input-rewritten": changing(CHEAP, f"%0:vgpr_32 = V_MOV_B32_e32 1, {EXEC}", runs=True),
    "result-rewritten": changing(f"%1:vgpr_32 = V_MOV_B32_e32 1, {EXEC}\n{CHEAP}"),
    "input-overwritten-early": changing(f"%0:vgpr_32 = V_MOV_B32_e32 1, {EXEC}\n{CHEAP}"),
    "input-discarded": changing(
        'INLINEASM &"", 1, 10, def undef %5.sub0:vreg_64_align2\n'
        'INLINEASM &"", 1, 10, def undef %5.sub1:vreg_64_align2\n'
        f"+%1:vgpr_32 = V_NOT_B32_e32 %5.sub0, {EXEC}"
    ),
    "input-from-the-last-trip": Case(
        f'bb.1:\n+%1:vgpr_32 = V_NOT_B32_e32 %5, {EXEC}\nINLINEASM &"", 1, 10, def %5:vgpr_32',
        cause="may change",
        after=f"{branch(1)}\nbb.2:",
    ),
    "made-on-one-path": changing(f"{branch(2)}\nbb.1:\n{CHEAP}\nbb.2:"),
    "mode-set": changing(FLOAT, "S_ROUND_MODE 1, implicit-def $mode, implicit $mode"),
    "mode-after-call": changing(FLOAT, "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0"),
    "readlane": read_by("%2:sgpr_32 = V_READLANE_B32 %1, 2", runs=True),
    "read-by-permute": read_by(f"%2:vgpr_32 = V_PERMLANE64_B32 %1, {EXEC}", runs=True),
    "read-by-dpp": read_by(f"%2:vgpr_32 = V_MOV_B32_dpp %0, %1, 1, 15, 15, 0, {EXEC}", runs=True),
    "fetch-inactive": read_by(f"%2:vgpr_32 = DS_BPERMUTE_FI_B32 %0, %1, 0, {EXEC}", runs=True),
    "convergent-assembly": read_by('INLINEASM &"; out", 33, 9, %1', runs=True),
    "derivative": read_by(f"%2:vgpr_32 = IMAGE_SAMPLE_V1_V1 %1, {EXEC}"),
    "level-of-detail": read_by(f"%2:vgpr_32 = IMAGE_GET_LOD_V1_V1 %1, {EXEC}"),
    "transposed-load": read_by(f"%2:vreg_64_align2 = DS_READ_B64_TR_B8 %1, 0, 0, {EXEC}"),
    "read-in-a-bundle": Case(
        CHEAP,
        f"%2:vgpr_32 = V_NOT_B32_e32 %1, {EXEC} {{",
        "may read threads",
        after="S_NOP 0\n}",
    ),
    "whole-wave-code": Case(
        f"{CHEAP}\n%2:vgpr_32 = STRICT_WWM %0, {EXEC}", cause="whole-wave code"
    ),
    "mask-as-data": Case(
        f"{COMPARE}\n+%1:vgpr_32 = V_MOV_B32_e32 %3.sub0, {EXEC}",
        f"{NARROW}\n{USE}",
        "lane mask",
        runs=True,
    ),
    "carry-as-data": Case(
        f"{LOW}\n+{HIGH} = V_MOV_B32_e32 %3.sub0, {EXEC}", f"{NARROW}\n{USE}", "lane mask", True
    ),
    "carry-as-data-and-carry": Case(
        f"{LOW}\n+{HIGH} = V_CNDMASK_B32_e64 0, %3.sub0, 0, %0, %3, {EXEC}",
        f"{NARROW}\n{USE}",
        "lane mask",
        runs=True,
    ),
    "carry-in-a-tuple": Case(
        "undef %3.sub2:sgpr_128 = S_MOV_B32 1\n"
        + LOW.replace("%3:sreg_64_xexec", "%3.sub0_sub1:sgpr_128")
        + f"\n+{HIGH} = V_CNDMASK_B32_e64 0, 1, 0, %0, %3.sub0_sub1, {EXEC}",
        cause="lost a def",
    ),
    "divergent-loop": Case(f"{TRIP}{FROM_TRIP}{LATCH}", cause="left a loop", runs=True),
    "inner-loop-with-the-same-header": Case(
        f"{TRIP}{FROM_TRIP}{LATCH}", cause="left a loop", after=f"{branch(1)}\nbb.3:"
    ),
    "irreducible-loop": Case(
        f'{branch(3)}\nbb.1:\nINLINEASM &"", 1, 10, def %6:sgpr_32\n'
        f"+%1:vgpr_32 = V_XOR_B32_e32 %6, %0, {EXEC}\nbb.2:",
        cause="left a loop",
        after=f"bb.3:\n{branch(1)}\nbb.4:",
    ),
}
# These would be right, and the scheduler leaves them all the same.
NOT_WORTH_IT = {
    "slow": Case(f"+%1:vgpr_32 = V_ACCVGPR_READ_B32_e64 %0, {EXEC}"),
    "read-by-a-boundary": Case(CHEAP, f"{USE}, 12, implicit-def $exec"),
    "made-in-two-blocks": Case(
        f"+undef %1.sub0:vreg_64_align2 = COPY %0\nbb.1:\n+{HIGH} = COPY %0"
    ),
}
