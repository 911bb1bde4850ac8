"""Triton's formats, on files of our own. tests/toolchains runs Triton itself."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path

import pytest

from submit.inputs.ir.newer_ir import respell
from submit.inputs.triton import launch_of
from tests.support.cli import stable_rows, submit
from tests.support.llc import lower
from tests.support.sharding import printed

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


def test_a_dump_has_the_lds_of_its_kernel_in_the_cache(cache, tmp_path):
    mir = lower(PLAIN, "gfx942").replace(' "target-cpu"="gfx942"', "")
    mir = mir.replace("amdgcn-amd", "amdgpu9.42-amd").replace("\nbody:", f"\n{NEW_KEY}body:")
    dump = tmp_path / DUMP_NAME.replace("scale", "another_symbol")
    dump.write_text(f"{mir}{MARKER}region 0 0\nnode 0 %1 COPY\n")
    (row,) = submit(dump)["functions"]
    assert (row["mcpu"], row["occupancy"]["dynamic_lds_bytes"]) == ("gfx942", 32768)


def test_many_dumps_read_each_entry_of_the_cache_once(cache, monkeypatch):
    def add_entry(number):
        folder, ir = cache / f"entry{number}", f"; kernel {number}\n"
        folder.mkdir()
        (folder / "k.llir").write_text(ir)
        (folder / "k.json").write_text(json.dumps({"shared": number}))
        return Path(f"k_{hashlib.sha256(ir.encode()).hexdigest()}.txt")

    read, read_bytes = Counter(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.update([path]) or read_bytes(path))
    dumps = [add_entry(number) for number in range(20)]
    assert launch_of(Path(f"gone_{'0' * 64}.txt"), is_mir=True) is None
    assert [launch_of(dump, is_mir=True).shared for dump in dumps] == list(range(20))
    late = add_entry(20)
    os.utime(cache, ns=(0, 0))  # The clock may not have ticked since the last listing.
    assert launch_of(late, is_mir=True).shared == 20
    assert set(read.values()) == {1}
