"""Kernels that earlier orders broke. The tests read built code by patterns of their own."""

import re
import shutil

import pytest
from msgspec.structs import replace

from scheduler_core.schedule_file import encode_schedules, order_in, read_schedules
from tests.support.cli import gcnsched, submit
from tests.support.llc import CASES, tool
from tests.support.replay import flags_for, outcomes, run

FOLDER = CASES / "final_code"
RELEASED = CASES.parent / "stored" / "schedules-2" / "wrong.schedules"
GPUS = {"mode_remat": "gfx942", "asm_hazard": "gfx950", "dma_count": "gfx942"}
GPUS["llvm_wrong_wait"] = "gfx950"
BARE = "-nogpuinc -nogpulib"


def source_options(case, flags=""):
    return f"--mcpu={GPUS[case]}", f"--compile-flags={BARE} {flags}", "--compiler=clang-22"


def build(case, *flags, source=None):
    command = tool("clang-22"), "-xhip", "--offload-device-only", f"--offload-arch={GPUS[case]}"
    source = source or FOLDER / f"{case}.hip"
    return run(*command, *BARE.split(), "-O3", "-S", "-o-", source, *flags)


def instructions(done):
    return [each.strip() for each in re.findall(r"(?m)^\s+[a-z][^;\n]*", done.stdout)]


def searched_and_built(case, folder, flags="", source=None):
    file, source = folder / "s", source or FOLDER / f"{case}.hip"
    (row,) = submit(source, *source_options(case, flags), "--emit-schedules", file)["functions"]
    return row, build(case, *flags.split(), *flags_for(file, "clang-22"), source=source)


def assert_ships_proved(row, done, folder):
    assert (row["schedule"], row["final"]["proof"]) == ("written", "equal")
    assert [line.proof for line in read_schedules(folder / "s")] == ["equal"]
    assert list(outcomes(done).values()) == ["applied"]


@pytest.mark.parametrize("flags", ["", "-DBUILTIN"])
def test_no_product_is_computed_again_under_another_rounding_mode(flags, tmp_path):
    row, done = searched_and_built("mode_remat", tmp_path, flags)
    code = "\n".join(instructions(done)).partition("s_setreg")[2]
    assert len(re.findall(r"v_mul_f32", code)) + 2 * len(re.findall(r"v_pk_mul_f32", code)) == 96
    # The search has not even proposed one, or it would have saved the spills.
    assert (row["regions"]["rematerialised"], row["notes"]) == (0, [])


def test_inline_assembly_never_reads_a_transcendental_result_at_once(tmp_path):
    row, done = searched_and_built("asm_hazard", tmp_path)
    assert_ships_proved(row, done, tmp_path)
    code = "\n".join(instructions(done))
    assert code.count("v_cvt_pk_bf16_f32") == 88
    assert not re.findall(r"v_exp_f32\w* (v\d+),.*\nv_cvt_pk_bf16_f32 v\d+,.* \1\b", code)


@pytest.mark.parametrize("other", ["-g", "-mllvm -enable-post-misched=0"])
def test_an_order_around_inline_assembly_applies_only_where_it_gives_the_checked_code(
    other, tmp_path
):
    searched_and_built("asm_hazard", tmp_path)
    done = build("asm_hazard", *other.split(), *flags_for(tmp_path / "s", "clang-22"))
    assert list(outcomes(done).values()) == ["stale"]
    assert instructions(done) == instructions(build("asm_hazard", *other.split()))
    (tmp_path / "s").unlink()
    assert_ships_proved(*searched_and_built("asm_hazard", tmp_path, f"-O3 {other}"), tmp_path)


def accesses_up_to_the_counted_wait(done):
    loop = "\n".join(instructions(done)).partition("s_waitcnt vmcnt(12)\ns_barrier")[0]
    return re.findall(r"global_load_(lds|dwordx4)", loop)[-14:]


def test_a_counted_wait_still_covers_its_copies(tmp_path):
    row, done = searched_and_built("dma_count", tmp_path)
    assert_ships_proved(row, done, tmp_path)
    assert accesses_up_to_the_counted_wait(done) == ["lds"] * 2 + ["dwordx4"] * 12
    advised = ["-mllvm", row["advice"]["flag"]] if row["advice"]["flag"] else []
    assert accesses_up_to_the_counted_wait(build("dma_count", *advised))[:2] == ["lds"] * 2


@pytest.mark.parametrize("case", ["mode_remat", "asm_hazard", "dma_count"])
def test_a_released_line_of_a_kernel_with_inline_assembly_is_refused(case):
    done = build(case, *flags_for(RELEASED, "clang-22"))
    assert list(outcomes(done).values()) == ["refused"]
    assert "--emit-schedules" in done.stderr
    assert instructions(done) == instructions(build(case))


def test_a_counted_wait_needs_a_checked_line_even_as_a_builtin(tmp_path):
    source = tmp_path / "builtin.hip"
    wait = "__builtin_amdgcn_s_waitcnt(0xF70 | NB); __builtin_amdgcn_s_barrier();"
    text = (FOLDER / "dma_count.hip").read_text().replace("../", f"{CASES}/")
    source.write_text(re.sub(r"asm volatile.*", wait, text))
    row, done = searched_and_built("dma_count", tmp_path, source=source)
    assert_ships_proved(row, done, tmp_path)
    assert accesses_up_to_the_counted_wait(done) == ["lds"] * 2 + ["dwordx4"] * 12
    (line,) = read_schedules(tmp_path / "s")
    (tmp_path / "s").write_bytes(encode_schedules([replace(line, steps=order_in(line.steps))]))
    unchecked = build("dma_count", *flags_for(tmp_path / "s", "clang-22"), source=source)
    assert "refused: the kernel has a counted wait" in unchecked.stderr


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("asm_hazard", "wait states are missing in the new code"),
        ("dma_count", "may not have ended at 's_barrier'"),
    ],
)
def test_the_check_of_final_code_sees_what_is_wrong_with_a_released_order(case, cause, tmp_path):
    forged = [replace(line, steps=f"equal {line.steps}") for line in read_schedules(RELEASED)]
    (tmp_path / "s").write_bytes(encode_schedules(forged))
    inputs = FOLDER / f"{case}.hip", *source_options(case)
    done = gcnsched("schedules", tmp_path / "s", *inputs, status=1)
    assert "1 refused" in done.stdout
    assert cause in done.stdout


def test_the_plug_in_copies_no_arithmetic_where_the_mode_changes(tmp_path):
    forged = [replace(line, steps=f"equal {line.steps}") for line in read_schedules(RELEASED)]
    (tmp_path / "s").write_bytes(encode_schedules(forged))
    done = build("mode_remat", *flags_for(tmp_path / "s", "clang-22"))
    assert "an instruction that is not pure" in done.stderr


def test_a_refresh_replaces_the_released_line(tmp_path):
    shutil.copy(RELEASED, tmp_path / "s")
    row, done = searched_and_built("dma_count", tmp_path)
    assert (row["schedule"], outcomes(done)) == ("written", {"gather": "applied"})


def test_a_wait_that_llvm_itself_leaves_out_is_laid_at_its_door(tmp_path):
    case = "llvm_wrong_wait"
    (tmp_path / "k.s").write_text(build(case).stdout)
    source = FOLDER / f"{case}.hip", *source_options(case), "--verify"
    for done in (
        gcnsched("submit", *source),
        gcnsched("submit", tmp_path / "k.s"),
        gcnsched("explain", source[0], "early", *source[1:]),
    ):
        said = " ".join((done.stdout + done.stderr).split())
        assert re.search(
            r"before its wait in the code of LLVM .*22\.1.*does not wait for 'ds_", said
        )
        assert "our order" not in said
