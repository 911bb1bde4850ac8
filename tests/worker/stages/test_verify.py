"""`llvm`, `control` and `final`, held against llc run by hand."""

import json
import re
from pathlib import Path

import pytest

from scheduler_core.options import Options
from scheduler_core.results import WARNING
from tests.support.llc import CASES, RESUME, lower, remarks, resume, run_llc
from tests.support.processes import wrapped_llc
from tests.support.tiny import largest_shards, tiny_module
from worker.llvm.discovery import find_toolchain
from worker.protocol import Job
from worker.stages.evaluate import evaluate_shard
from worker.tasks.parts import merge_results

EXPECTED = json.loads((CASES / "expected.json").read_text())
KEYS = {"sgpr": "sgprs", "vgpr": "vgprs", "agpr": "agprs"}
FIGURES = ("occupancy", *KEYS, "vgpr_spills", "sgpr_spills", "scratch_bytes", "lds_bytes")
PIXEL_SHADER = """
target triple = "amdgcn-amd-amdpal"
define amdgpu_ps <4 x float> @samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x) {
  %y = fmul float %x, %x
  %texel = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %x, float %y,
      <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret <4 x float> %texel
}
"""


def verify(text, mcpu="gfx906", llc=None, strategies=("max-occupancy",), **choices):
    job = Job(options=Options(strategies=strategies), verify=True, emit_asm=True, **choices)
    toolchain = find_toolchain(llc, verify=True)
    shards = largest_shards(toolchain, text, job, mcpu)
    return merge_results([evaluate_shard(shard, job, toolchain) for shard in shards])


@pytest.fixture(scope="module")
def cases():
    return {
        name: verify((CASES / name).read_text(), case["mcpu"], emit_mir=True)
        for name, case in EXPECTED.items()
        if name.endswith(".ll")
    }


def test_llvm_figures_are_those_expected(cases):
    for name, result in cases.items():
        got = {row.name: [getattr(row.llvm, key) for key in FIGURES] for row in result.rows}
        assert got == {
            function: [figures[KEYS.get(key, key)] for key in FIGURES]
            for function, figures in EXPECTED[name]["functions"].items()
        }


def test_an_indirect_call_has_a_resolved_occupancy_and_a_note(cases):
    rows = {row.name: row for row in cases["indirect_call_shard.ll"].rows}
    plain = EXPECTED["indirect_call_shard.ll"]["variants"]["llc-19"]["dispatch"]["occupancy"]
    assert rows["dispatch"].llvm.resolved_occupancy == plain
    assert any("makes calls" in note for note in rows["dispatch"].notes)
    assert not any("makes calls" in note for note in rows["heavy"].notes)


def test_control_shows_the_drift_of_an_unchanged_trip(cases):
    (row,) = cases["roundtrip_drift.ll"].rows
    text = (CASES / "roundtrip_drift.ll").read_text()
    dump = run_llc(text, "gfx90a", "-stop-before=amdgpu-pre-ra-optimizations").stdout
    assert row.control.vgpr == remarks(dump, "gfx90a", *RESUME)["norm48"]["VGPRs"] != row.llvm.vgpr
    assert 0 < row.llvm_stages.scheduled.vgpr <= row.llvm_stages.clauses.vgpr <= row.control.vgpr
    assert row.timing.compile_seconds > 0


def test_final_and_the_assembly_are_what_llc_makes_of_the_emitted_file(cases):
    result = cases["roundtrip_drift.ll"]
    (row,) = result.rows
    after = result.files[row.mir.after].decode()
    said = remarks(after, "gfx90a", *RESUME)["norm48"]
    assert (row.final.occupancy, row.final.vgpr) == (said["Occupancy"], said["VGPRs"])
    assert result.files[row.asm].decode() == resume(after, "gfx90a")
    assert after != result.files[row.mir.before].decode()
    assert int(re.search(r"^  occupancy: +(\d+)", after, re.MULTILINE)[1]) == row.occupancy.record


def test_a_pixel_shader_keeps_whole_quad_mode():
    result = verify(PIXEL_SHADER, "gfx1030")
    (row,) = result.rows
    assert "s_wqm_b32" in result.files[row.asm].decode()
    assert row.final.vgpr == row.llvm.vgpr


def test_mir_input_is_resumed_with_llvms_scheduler_for_llvm():
    mir = lower((CASES / "roundtrip_drift.ll").read_text(), "gfx90a")
    (row,) = verify(mir, "gfx90a", strategies=("none",)).rows
    scheduled = remarks(mir, "gfx90a", "-start-before=machine-scheduler")["norm48"]
    assert row.llvm.vgpr == scheduled["VGPRs"]
    assert row.final.vgpr == remarks(mir, "gfx90a", *RESUME)["norm48"]["VGPRs"] != row.llvm.vgpr


def test_llc_flags_reach_llvms_scheduler():
    text, flag = (
        (CASES / "roundtrip_drift.ll").read_text(),
        "-amdgpu-sched-strategy=iterative-minreg",
    )
    (row,) = verify(text, "gfx90a", strategies=("none",), llc_args=(flag,)).rows
    default = EXPECTED["roundtrip_drift.ll"]["functions"]["norm48"]["vgprs"]
    assert row.llvm.vgpr == remarks(text, "gfx90a", flag)["norm48"]["VGPRs"] != default


@pytest.mark.parametrize(("mcpu", "broken"), [("gfx90a", False), ("gfx1100", True)])
def test_llc_19_works_but_cannot_keep_a_gfx11_descriptor(mcpu, broken):
    result = verify(tiny_module("k", mcpu=mcpu), mcpu, llc=Path("llc-19"))
    (row,) = result.rows
    assert row.final.occupancy == row.control.occupancy == row.llvm.occupancy
    assert any(n.startswith(WARNING) and "user_sgpr_count" in n for n in row.notes) == broken
    assert (row.asm is None) == (not result.files) == broken


REFUSE = 'case "$*" in *-verify-machineinstrs*) {} echo "LLVM ERROR: refused" >&2; exit 1; esac'


def test_a_schedule_that_llc_refuses_fails_its_row_alone(tmp_path):
    first_time_only = f'[ -e {tmp_path}/seen ] && exec llc-22 "$@"; touch {tmp_path}/seen;'
    llc = wrapped_llc(tmp_path, REFUSE.format(first_time_only))
    ours, other = verify(tiny_module("k"), llc=llc, strategies=("max-occupancy", "none")).rows
    assert (ours.failure, ours.error) == ("check", "our schedule did not compile: llc: refused")
    assert ours.reproducer
    assert other.final.occupancy


def test_an_llc_that_refuses_its_own_schedule_too_costs_only_final(tmp_path):
    (row,) = verify(tiny_module("k"), llc=wrapped_llc(tmp_path, REFUSE.format(""))).rows
    assert (row.status, row.final) == ("ok", None)
    assert row.llvm.occupancy
    assert f"{WARNING}llc cannot resume even its own MIR: llc: refused" in row.notes


def test_a_schedule_wins_only_once_llc_has_verified_it_after_every_pass(tmp_path):
    text = (Path(__file__).parents[3] / "examples" / "attention.ll").read_text()
    job = Job(options=Options(strategies=("best",), effort=2), verify=True)

    def row_with(llc):
        toolchain = find_toolchain(llc, verify=True)
        (shard,) = largest_shards(toolchain, text, job, "gfx942")
        return evaluate_shard(shard, job, toolchain).rows[0]

    assert row_with(None).advice.use != "llvm"
    refused = row_with(wrapped_llc(tmp_path, REFUSE.format("")))
    assert (refused.final, refused.advice.use) == (None, "llvm")
