"""The generated tables against llvm-mca, which reads the same models by another route."""

import json
import re
import subprocess

import pytest

from scheduler_core.errors import InputError
from scheduler_core.target.instructions import (
    LOAD,
    STORE,
    TABLES,
    UNKNOWN,
    instruction_set,
    shipped_tables,
)
from tests.support.core import load
from tests.support.examples import EXAMPLES, example_mir
from tests.support.llc import tool

EVERYWHERE = {
    "S_MOV_B32": "s_mov_b32 s0, s1",
    "V_MOV_B32_e32": "v_mov_b32 v0, v1",
    "V_MUL_LO_U32_e64": "v_mul_lo_u32 v0, v1, v2",
    "V_FMA_F32_e64": "v_fma_f32 v0, v1, v2, v3",
    "V_FMA_F64_e64": "v_fma_f64 v[0:1], v[2:3], v[4:5], v[6:7]",
    "V_RCP_F32_e32": "v_rcp_f32 v0, v1",
    "S_LOAD_DWORD_IMM": "s_load_dword s0, s[2:3], 0",
    "DS_READ_B32": "ds_read_b32 v0, v1",
    "DS_WRITE_B32": "ds_write_b32 v0, v1",
    "BUFFER_LOAD_DWORD_OFFSET": "buffer_load_dword v0, off, s[0:3], s4",
    "BUFFER_STORE_DWORD_OFFSET": "buffer_store_dword v0, off, s[0:3], s4",
}
MATRIX = {
    "V_MFMA_F32_4X4X1F32_e64": "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]",
    "V_MFMA_F32_16X16X4F32_e64": "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]",
    "V_MFMA_F32_16X16X16F16_e64": "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]",
    "V_MFMA_F32_32X32X8F16_e64": "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]",
}
WITH_MATRIX_UNIT = ("gfx908", "gfx90a", "gfx942", "gfx950")
ONE_OF_EACH_MODEL = {
    model: name for name, model in TABLES.models.items() if re.fullmatch("gfx[0-9a-f]+", name)
}


def measured(mcpu, lines):
    command = [tool("llvm-mca-22"), "-mtriple=amdgcn", f"-mcpu={mcpu}", "-instruction-tables"]
    done = subprocess.run(
        [*command, "--json"], input="\n".join(lines), capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)["CodeRegions"][0]["InstructionInfoView"]["InstructionList"]


@pytest.mark.parametrize("mcpu", sorted({*ONE_OF_EACH_MODEL.values(), *WITH_MATRIX_UNIT}))
def test_latencies_and_memory_flags_equal_llvm_mca(mcpu):
    sample = EVERYWHERE | (MATRIX if mcpu in WITH_MATRIX_UNIT else {})
    ours, expected = {}, {}
    for name, info in zip(sample, measured(mcpu, sample.values()), strict=True):
        opcode = instruction_set(mcpu).opcode(name)
        # llvm-mca adds the delay of an MFMA's first source to its latency.
        latency = (
            opcode.latency
            + shipped_tables(22).groups[name].timings[TABLES.models[mcpu]].read_advance
        )
        ours[name] = latency, opcode.flags & LOAD != 0, opcode.flags & STORE != 0
        expected[name] = info["Latency"], info["mayLoad"], info["mayStore"]
    assert ours == expected


def test_every_processor_that_llc_knows_has_a_model():
    command = [tool("llc-22"), "-mtriple=amdgcn", "-mcpu=help"]
    listing = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    processors = set(re.findall(r"^ +(\S+) +- Select the \S+ processor", listing, re.MULTILINE))
    assert len(processors) > 50
    assert processors - set(TABLES.models) == set()
    with pytest.raises(InputError, match="no GPU named 'gfx999'"):
        instruction_set("gfx999")


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_opcode_that_llc_selects_is_known(name):
    scheduler, documents = load(*example_mir(name))
    opcodes = [op for document in documents for op in scheduler.analyse(document).function.opcodes]
    assert {opcode.name for opcode in opcodes if opcode.flags & UNKNOWN} == set()
