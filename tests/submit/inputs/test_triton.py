"""Triton's formats, on files of our own. `tools.conformance.triton_swap` runs Triton itself."""

import hashlib
import json
import re

import pytest

from submit.inputs.ir.newer_ir import respell
from tests.support.cli import gcnsched, stable_rows, submit
from tests.support.llc import lower, resume
from tests.support.sharding import printed
from tools.conformance.triton_dag import compare

LLIR = """target triple = "amdgpu9.42-amd-amdhsa"
@global_smem = external addrspace(3) global [0 x i8]
define amdgpu_kernel void @scale(ptr addrspace(1) %p, ptr addrspace(1) %q) #0 {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr float, ptr addrspace(1) %p, i32 %i
  %x = load float, ptr addrspace(1) %from
  %y = fmul float %x, f0x3FB8AA3B
  store float %y, ptr addrspace(3) @global_smem
  store i32 %i, ptr addrspace(1) %q
  ret void
}
attributes #0 = { "uniform-work-group-size" }
"""
PLAIN = (
    LLIR.replace("amdgpu9.42", "amdgcn")
    .replace("f0x3FB8AA3B", "0x3FF7154760000000")
    .replace('-size"', '-size"="true"')
)
DUMP_NAME = f"scale_{hashlib.sha256(LLIR.encode()).hexdigest()}.txt"
MARKER = "---\n========== SCHEDULING DAG ==========\n"
NEW_KEY = "framePointerPolicy: none\n"
EDGES = """--- |
  target triple = "amdgpu9.0a-amd-amdhsa"
  define amdgpu_kernel void @k() {
    ret void
  }
...
---
name: k
tracksRegLiveness: true
body: |
  bb.0:
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    %2:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
    S_ENDPGM 0, implicit %1, implicit %2
...
---
========== SCHEDULING DAG ==========
region 0 0
node 0 %0 V_MOV_B32_e32
node 1 %1 V_MOV_B32_e32
node 2 %2 V_NOT_B32_e32
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache" / "HASH"
    folder.mkdir(parents=True)
    (folder / "scale.llir").write_text(LLIR)
    (folder / "scale.json").write_text(json.dumps({"arch": "gfx942", "shared": 32768, "name": "k"}))
    (folder / "scale.ttir").write_text("#loc = loc(unknown)\nmodule {\n  %0 = tt.load %p\n}\n")
    (folder / "scale.amdgcn").write_text('\t.amdgcn_target "gfx942"\n---\namdhsa.kernels:\n')
    (folder / "scale.hsaco").write_bytes(b"\x7fELF")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(folder.parent))
    return folder.parent


def test_a_cache_gives_the_rows_of_the_plain_file(cache, tmp_path):
    plain = tmp_path / "plain.ll"
    plain.write_text(PLAIN)
    (expected,) = stable_rows(submit(plain, "--mcpu", "gfx942", "--dynamic-lds", 32768))
    report = submit(cache, "--no-cache")
    assert stable_rows(report) == [expected | {"module": "HASH/scale.llir"}]
    assert report["run"]["warnings"] == []


def test_unreadable_metadata_is_no_silent_zero(cache, refusal):
    (cache / "HASH/scale.json").write_text('{"shared": "lots"}')
    assert "launch-time LDS in scale.json" in refusal(cache / "HASH/scale.llir")


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("float f0x3FB8AA3B", "float bitcast (i32 1069066811 to float)"),
        ("double f0x400921FB54442D11", "double 0x400921FB54442D11"),
        ("half f0x3C01", "half 0xH3C01"),
        ("bfloat f0x3FDA", "bfloat 0xR3FDA"),
        ("float 1.000000e-01", "float bitcast (i32 1036831949 to float)"),
        ("half 3.000490e-01", "half 0xH34CD"),
        ("bfloat 1.703130e+00", "bfloat 0xR3FDA"),
        ("float -inf", "float bitcast (i32 4286578688 to float)"),
        ("half +qnan", "half 0xH7E00"),
        ("float +nan(0x3F0000)", "float bitcast (i32 2147418112 to float)"),
        ("<2 x half> <half -0.000000e+00, half +inf>", "<2 x half> <half 0xH8000, half 0xH7C00>"),
        ('[4 x i8] c" 1.5"', '[4 x i8] c" 1.5"'),
    ],
)
def test_newer_constants_keep_their_bits(new, old):
    assert printed(respell(f"@v1.5 = global {new}")) == printed(f"@v1.5 = global {old}")


def test_a_dump_comes_back_as_a_swap_folder(cache, tmp_path):
    mir = lower(PLAIN, "gfx942").replace(' "target-cpu"="gfx942"', "")
    mir = mir.replace("amdgcn-amd", "amdgpu9.42-amd").replace("\nbody:", f"\n{NEW_KEY}body:")
    dump, swap = tmp_path / "dump", tmp_path / "swap"
    dump.mkdir()
    (dump / DUMP_NAME).write_text(f"{mir}{MARKER}region 0 0\nnode 0 %1 COPY\n")
    (row,) = submit(dump, "--emit-triton", swap)["functions"]
    assert (row["mcpu"], row["occupancy"]["dynamic_lds_bytes"]) == ("gfx942", 32768)
    assert [path.name for path in swap.iterdir()] == [DUMP_NAME]
    swapped = (swap / DUMP_NAME).read_text()
    assert swapped.endswith("\n...\n")
    assert NEW_KEY in swapped
    assert swapped.partition("\nbody:")[2] != mir.partition("\nbody:")[2]
    for_llc = swapped.replace("amdgpu9.42-amd", "amdgcn-amd").replace(NEW_KEY, "")
    assert "s_endpgm" in resume(for_llc, "gfx942")


def test_a_kernel_that_is_unfit_to_run_leaves_no_file_to_swap(tmp_path):
    fenced = PLAIN.replace("  ret void", '  fence syncscope("agent") release\n  ret void')
    dump, swap = tmp_path / "dump", tmp_path / "swap"
    dump.mkdir()
    for ordering, files in ((5, [DUMP_NAME]), (4, [])):  # the second contradicts the IR
        mir = lower(fenced, "gfx942").replace("FENCE 5", f"FENCE {ordering}")
        (dump / DUMP_NAME).write_text(mir)
        submit(dump, "--emit-triton", swap)
        assert [path.name for path in swap.iterdir()] == files


def test_emit_triton_needs_a_dump(cache, tmp_path):
    stderr = gcnsched("submit", cache, "--emit-triton", tmp_path / "swap", status=2).stderr
    assert re.search("no input came from a TRITON_DUMP_MIR folder", stderr)


def test_the_check_of_our_graph_sees_edges_on_either_side_only():
    agreed = compare(EDGES + "edge 0 2 Data 1 %0\n")
    assert (agreed.theirs, agreed.lacking, agreed.ours, agreed.extra) == ({"Data": 1}, [], 1, 0)
    differing = compare(EDGES + "edge 1 2 Data 1 %1\n")
    assert ([kind for kind, *_ in differing.lacking], differing.extra) == (["Data"], 1)
