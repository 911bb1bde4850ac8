"""`--mfma-shadow` from the command line."""

import re

import pytest

from scheduler_core.errors import IllegalScheduleError
from tests.support.cli import rows_by_name, stable_rows, submit
from tests.support.marked_kernels import (
    FLOAT4,
    dot,
    each,
    gemm_loop,
    iglp,
    load,
    module,
    spell,
    store,
)
from tests.support.processes import wrapped_llc
from tests.support.tiny import one_shard
from worker.llvm.discovery import find_toolchain
from worker.protocol import Job
from worker.stages import shadow
from worker.stages.evaluate import evaluate_shard

MCPU = "gfx90a"
SCALAR_WORK = ["%s0 = add i32 %n, 1"]
SCALAR_WORK += [f"%s{n + 1} = {('mul', 'xor')[n % 2]} i32 %s{n}, %n" for n in range(8)]
SCALAR_WORK += store("s8", "i32", "out", 9)
CALLEE = f"""
define {FLOAT4} @callee(<4 x half> %a, {FLOAT4} %c) noinline "target-cpu"="{MCPU}" {{
  %m = call {FLOAT4} @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %a, {FLOAT4} %c,
      i32 0, i32 0, i32 0)
  ret {FLOAT4} %m
}}
"""
CALL = [
    f"%c = call {FLOAT4} @callee(<4 x half> %low0, {FLOAT4} %m1)",
    *store("c", FLOAT4, "out", 3),
]
KERNELS = {
    "mixed": SCALAR_WORK + dot(4),
    "plain": SCALAR_WORK,
    "caller": dot(2) + CALL,
    "refill": gemm_loop(iglp(1), permute=False),
}
IR = module(MCPU, **KERNELS) + CALLEE


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Without and with the option: the report, and each function's assembly."""
    folder = tmp_path_factory.mktemp("shadow")
    (folder / "m.ll").write_text(IR)

    def run(name, *options):
        report = submit(folder / "m.ll", "--verify", "--emit-asm", folder / name, *options)
        code = {}
        for row in report["functions"]:
            text = (folder / name / row["asm"]).read_text()
            part = text.partition(f"; -- Begin function {row['name']}\n")[2]
            code[row["name"]] = part.partition("; -- Begin function")[0]
        return report, code

    whole = ("--shard-cost", 10**9)
    return (
        run("usual", *whole, "--route", "mir"),
        run("filled", *whole, "--mfma-shadow"),
        run("apart", "--shard-cost", 0, "--mfma-shadow"),
    )


def scalars_right_behind_mfmas(code):
    runs = re.findall(r"\tv_mfma.*\n((?:\ts_.*\n)*)", code)
    return sum(len(re.findall(r"\ts_(?:mul|xor|add)", each)) for each in runs)


def test_the_emitted_assembly_has_fuller_shadows(runs):
    (usual, usual_code), (filled, filled_code), _ = runs
    assert rows_by_name(usual)["mixed"]["mfma_shadow"] is None
    figures = rows_by_name(filled)["mixed"]["mfma_shadow"]
    assert figures["slots"] == 4 * 7
    assert figures["salu_after"] == 9 > figures["salu_before"]
    assert scalars_right_behind_mfmas(filled_code["mixed"]) == 9
    assert scalars_right_behind_mfmas(usual_code["mixed"]) < 9


def test_resources_and_other_functions_stay_as_they_are(runs):
    (usual, usual_code), (filled, filled_code), _ = runs
    resources = r"; (?:TotalNumSgprs|NumVgprs|NumAgprs|ScratchSize|Occupancy): .*"
    for name, row in rows_by_name(filled).items():
        assert (row["status"], row["final"]) == ("ok", rows_by_name(usual)[name]["final"])
        assert re.findall(resources, filled_code[name]) == re.findall(resources, usual_code[name])
    assert filled_code["plain"] == usual_code["plain"]
    assert not any(rows_by_name(filled)["plain"]["mfma_shadow"].values())


def test_rows_do_not_depend_on_the_shard(runs):
    assert stable_rows(runs[1][0]) == stable_rows(runs[2][0])


def test_iglp_is_applied_again_in_full(runs):
    assert spell(runs[1][1]["refill"], "rwLM") == "rrrrM" + "rM" * 8 + "wLM" * 2 + "M"


def test_a_kernel_that_spills_keeps_its_frame_and_its_counts(tmp_path):
    """The SGPR's stack slot dies when it goes to a VGPR lane, and leaves a gap in the ids."""
    files = {"v": 256, "a": 256, "s": 102}
    clobbers = ",".join(f"~{{{file}{n}}}" for file, size in files.items() for n in range(size))
    clobbers = clobbers.replace("~{v255},", "")
    held = ['%kept = call i32 asm sideeffect "", "=s"()']
    held += each(range(6), lambda i: load(f"k{i}", FLOAT4, "lds2", i))
    held += [f'call void asm sideeffect "", "~{{memory}},{clobbers}"()']
    held += ['call void asm sideeffect "", "s"(i32 %kept)']
    held += each(range(6), lambda i: store(f"k{i}", FLOAT4, "out", i + 1))
    (tmp_path / "m.ll").write_text(module(MCPU, spills=held + dot(2)))
    report = submit(tmp_path / "m.ll", "--verify", "--mfma-shadow", "--emit-asm", tmp_path)
    (row,) = report["functions"]
    spills = row["final"]["vgpr_spills"]
    assert min(spills, row["final"]["sgpr_spills"]) > 0
    assert f".vgpr_spill_count: {spills}\n" in (tmp_path / row["asm"]).read_text()


def test_an_illegal_order_fails_its_row_alone(monkeypatch):
    def refuse(analysis):
        raise IllegalScheduleError("planted")

    monkeypatch.setattr(shadow, "schedule_allocated", refuse)
    toolchain, job = find_toolchain(None, True), Job(verify=True, mfma_shadow=True)
    text = module(MCPU, mixed=dot(2), plain=SCALAR_WORK)
    result = evaluate_shard(one_shard(toolchain, text, job, MCPU), job, toolchain)
    rows = {row.name: row for row in result.rows}
    assert (rows["mixed"].failure, rows["mixed"].error) == ("check", "--mfma-shadow: planted")
    assert rows["mixed"].reproducer in result.files
    assert rows["plain"].status == "ok"


def test_mir_that_llc_refuses_before_we_touch_it_costs_only_the_shadows(tmp_path):
    refusal = 'case "$*" in *-run-pass=postmisched*) echo "LLVM ERROR: refused" >&2; exit 1; esac'
    toolchain = find_toolchain(wrapped_llc(tmp_path, refusal), True)
    job = Job(verify=True, mfma_shadow=True, emit_asm=True)
    shard = one_shard(toolchain, module(MCPU, mixed=dot(2)), job, MCPU)
    result = evaluate_shard(shard, job, toolchain)
    (row,) = result.rows
    assert (row.status, row.mfma_shadow) == ("ok", None)
    assert "v_mfma" in result.files[row.asm].decode()
    assert any("no shadow is filled" in note for note in row.notes)
