"""Passes, read advance and the matrix unit, against llc's critical paths and llvm-mca."""

import re
import subprocess

import pytest

from scheduler_core.model.function_model import FunctionModel
from scheduler_core.target.instructions import instruction_set
from tests.support.llc import tool
from tests.support.small_mir import analyses, edges_of, llc_critical_paths, mir_module

PLAIN = "0, 0, 0"
SCALES = "undef %8:vgpr_32, undef %9:vgpr_32, 0, 0"
# Opcode, bits of a source, bits of the result, the operands after the sources.
GFX908 = [
    ("F32_4X4X1F32", 32, 128, PLAIN),
    ("F32_16X16X4F32", 32, 128, PLAIN),
    ("F32_32X32X2F32", 32, 512, PLAIN),
    ("F32_4X4X4F16", 64, 128, PLAIN),
    ("F32_16X16X16F16", 64, 128, PLAIN),
    ("F32_32X32X8F16", 64, 512, PLAIN),
]
GFX90A = [*GFX908, ("F64_4X4X4F64", 64, 64, PLAIN), ("F64_16X16X4F64", 64, 256, PLAIN)]
GFX942 = [*GFX90A, ("I32_32X32X16I8", 64, 512, PLAIN), ("I32_16X16X32I8", 64, 128, PLAIN)]
GFX950 = [
    *GFX942,
    ("F32_32X32X16_F16", 128, 512, PLAIN),
    *[
        (f"{scale}F32_{shape}_F8F6F4_f8_f8", 256, bits, formats + (f", {SCALES}" if scale else ""))
        for scale in ("", "SCALE_")
        for shape, bits in (("16X16X128", 128), ("32X32X64", 512))
        for formats in ("0, 0", "1, 4", "2, 1", "2, 3", "4, 4")
    ],
]
MFMAS = {"gfx908": GFX908, "gfx90a": GFX90A, "gfx942": GFX942, "gfx950": GFX950}


def uses_of(opcode, source_bits, result_bits, rest):
    """A late source, and a chain through the accumulator."""
    source = "vgpr_32" if source_bits == 32 else f"vreg_{source_bits}_align2"
    part = "%0" if source_bits == 32 else "undef %0.sub0"
    late = [f"%1:{source} = IMPLICIT_DEF", "SCHED_BARRIER 0"]
    late += [f"{part}:{source} = V_MOV_B32_e32 0, implicit $exec"]

    def mfma(result, sources):
        operands = f"{sources}, {rest}, implicit $mode, implicit $exec"
        return f"%{result}:areg_{result_bits}_align2 = nofpexcept V_MFMA_{opcode}_e64 {operands}"

    def ending(result):
        read = f"%5:vgpr_32 = V_ACCVGPR_READ_B32_e64 %{result}.sub0, implicit $exec"
        return [read, "S_ENDPGM 0, implicit %5"]

    return [
        [*late, mfma(2, "%1, %0, 0"), *ending(2)],
        [*late, mfma(2, "%1, %1, 0"), mfma(3, "%1, %1, %2"), *ending(3)],
    ]


def critical_path(analysis):
    """By the latencies in our tables, from which the machine model takes its costs."""
    (graph,) = analysis.graphs()
    latency = [opcode.latency for opcode in analysis.function.opcodes[graph.region.first :]]
    depth = [0] * graph.size
    for source, target, wait in edges_of(graph):
        depth[target] = max(depth[target], depth[source] + latency[source] * wait)
    return max(depth[n] + latency[n] * graph.values.leaves_result[n] for n in range(graph.size))


@pytest.mark.parametrize("mcpu", MFMAS)
def test_critical_paths_equal_llcs(mcpu):
    bodies = [body for mfma in MFMAS[mcpu] for body in uses_of(*mfma)]
    text = mir_module(bodies)
    ours = [critical_path(analysis) for analysis in analyses(text, mcpu)]
    assert ours == llc_critical_paths(text, mcpu)


@pytest.mark.parametrize("mcpu", MFMAS)
def test_units_are_held_as_in_llvm_mca(mcpu):
    lines = {
        "V_MOV_B32_e32": "v_mov_b32 v0, v1",
        "V_MFMA_F32_4X4X1F32_e64": "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]",
        "V_MFMA_F32_16X16X4F32_e64": "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]",
        "V_MFMA_F32_32X32X2F32_e64": "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]",
        "V_MFMA_F32_32X32X8F16_e64": "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]",
    }
    if mcpu != "gfx908":
        lines["V_MFMA_F64_16X16X4F64_e64"] = "v_mfma_f64_16x16x4f64 a[0:7], v[0:1], v[2:3], a[0:7]"
    command = [tool("llvm-mca-22"), "-mtriple=amdgcn", f"-mcpu={mcpu}", "-instruction-tables"]
    done = subprocess.run(
        command, input="\n".join(lines.values()), capture_output=True, text=True, check=True
    )
    table = done.stdout.partition("Resource pressure by instruction:")[2]
    expected = [
        (1 + len(re.findall("-", idle)), int(cycles))  # llvm-mca leaves out unit 0, the invalid one
        for idle, cycles in re.findall(r"^([ -]+)(\d+)\.00 ", table, re.MULTILINE)
    ]
    opcodes = map(instruction_set(mcpu).opcode, lines)
    assert [(opcode.resource, opcode.release_at_cycle) for opcode in opcodes] == expected


def test_independent_mfmas_wait_for_the_matrix_unit():
    sources = "undef %8:vgpr_32, undef %9:vgpr_32, 0, 0, 0, 0, implicit $mode, implicit $exec"
    body = [f"dead %{n}:areg_512 = V_MFMA_F32_32X32X2F32_e64 {sources}" for n in range(4)]
    (analysis,) = analyses(mir_module([body]), "gfx908")
    assert FunctionModel(analysis).cycles(analysis.profile.order)[0] == 3 * 16 + 2
