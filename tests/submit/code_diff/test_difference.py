"""Two versions of a kernel, and where their code is kept."""

import json
import re

import pytest

from scheduler_core.results import Allocated
from submit.code_diff.alignment import align, pair_loops
from submit.code_diff.version import TimedCode
from tests.support.cli import gcnsched, rows_by_name, submit
from tests.support.examples import EXAMPLES, FOLDER, example_ir
from tests.support.llc import run_llc

LOAD, ADD = "global_load_dword v1, v[2:3], off", "v_add_f32_e32 v4, v1, v4"


def version(*lines):
    text = "".join(f"\n{each}" if each.endswith(":") else f"\n\t{each}" for each in lines)
    return TimedCode(text, "gfx90a", 64, Allocated())


def marks(old, new):
    sides = [version(*each).outside.lines for each in (old, new)]
    pairs = align(*sides)
    for at, lines in enumerate(sides):
        assert [pair[at] for pair in pairs if pair[at] is not None] == list(range(len(lines)))
    return [[line.mark for line in lines] for lines in sides]


def test_other_registers_and_encodings_are_no_change():
    renamed = "global_load_dword v9, v[6:7], off", "v_add_f32_e64 v0, v9, v0"
    assert marks([LOAD, ADD], renamed) == [["", ""], ["", ""]]


def test_a_moved_load_stands_out_and_a_copy_does_not():
    old = [ADD, ADD, ADD, LOAD, "v_mul_f32_e32 v1, v1, v1"]
    new = [LOAD, ADD, ADD, "v_mov_b32_e32 v5, v4", ADD]
    assert marks(old, new) == [["", "", "", "moved", "only"], ["moved", "", "", "minor", ""]]


def test_a_loop_finds_its_unrolled_self_when_another_is_gone():
    def loop(number, *body):
        return f".LBB0_{number}:", *body, f"s_cbranch_scc1 .LBB0_{number}"

    old = version(*loop(1, LOAD, LOAD), *loop(2, ADD, ADD), "s_endpgm")
    new = version(*loop(7, *[ADD] * 8), "s_endpgm")
    pairs = [(a.label, b and b.label) for a, b in pair_loops(old.loops, new.loops)]
    assert pairs == [(".LBB_2", ".LBB_7"), (".LBB_1", None)]


def test_a_timeline_says_what_each_wait_is_for():
    waits = "s_waitcnt vmcnt(0)", "ds_read_b32 v5, v0", "s_waitcnt lgkmcnt(0)"
    lines = version(LOAD, LOAD.replace("v1,", "v6,"), *waits, ADD).outside.lines
    assert [line.cause for line in lines] == ["", "", "loads", "", "lds", ""]
    assert [line.loads for line in lines] == [1, 2, 0, 0, 0, 0]


@pytest.mark.parametrize("example", sorted(set(EXAMPLES) - {"shading", "gemm"}))
def test_live_registers_nearly_fill_what_llvm_allocates(example):
    text, gpu = example_ir(example)
    assembly = run_llc(text, gpu).stdout
    allocated = sum(map(int, re.findall(r"; Num[VA]gprs: (\d+)", assembly)))
    code = assembly[assembly.index("; %bb.0") :]
    live = max(TimedCode(code, gpu, 32 if gpu.startswith("gfx1") else 64, Allocated()).registers)
    assert 0.7 * allocated <= live <= allocated


def test_a_result_file_has_only_flagged_code_and_the_cache_the_rest(tmp_path):
    module = tmp_path / "saxpy.ll"
    module.write_text((FOLDER / "saxpy.ll").read_text())
    old = submit(module, FOLDER / "nbody.ll", "--verify")
    kept = {name: "packed" in row["listings"]["llvm"] for name, row in rows_by_name(old).items()}
    assert kept == {"nbody": True, "saxpy": False}
    (tmp_path / "old.json").write_text(json.dumps(old))
    module.write_text(re.sub(r"fadd( contract)?", "fdiv", module.read_text()))
    asking = "explain", module, "saxpy", "--against", tmp_path / "old.json"
    text = gcnsched(*asking).stdout
    assert "+ v_div_scale_f32" in text
    assert "both runs have the same compiler and flags" in text
    text = gcnsched(*asking, env={"XDG_CACHE_HOME": str(tmp_path / "empty")}).stdout
    assert "neither its result file nor the cache has the old code" in text


def test_ours_stands_against_llvms_in_the_terminal():
    text = gcnsched("explain", FOLDER / "attention.ll", "attention", "--against=llvm").stdout
    assert re.search(r"^  LLVM +\| ours$", text, re.MULTILINE)
    assert "loads in flight" in text
