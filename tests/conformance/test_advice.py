"""What only `explain` may offer, since it needs a promise. The promised figures are clang's."""

import json
import re
import struct

import pytest

from scheduler_core.recording import RecordedLaunch
from scheduler_core.target.attributes import SCHED_STRATEGY
from tests.support.cli import gcnsched, submit
from tests.support.examples import FOLDER
from tests.support.llc import CASES
from tests.support.recordings import pointer, recording
from tests.support.replay import run

SCALE = CASES / "gate" / "no_restrict.hip"
BARE = "-O3 -nogpuinc -nogpulib"


def recorded(path, name, gpu, arguments, groups, grid=4096):
    launches = [
        RecordedLaunch(count=1, grid=(grid, 1, 1), workgroup=(size, 1, 1), arguments=arguments)
        for size in groups
    ]
    kinds = tuple("global_buffer" if len(each) == 8 else "by_value" for each in arguments)
    return f"--recorded={recording(path, {name: launches}, gpu, kinds)}"


def fixes(*arguments, having):
    answer = json.loads(gcnsched("explain", *arguments, "--verify", "--json=-").stdout)
    return [each for each in answer["fixes"] if having in each["change"]]


def scale(tmp_path, buffers, qualifier=""):
    launches = recorded(tmp_path / "l", "scale", "gfx942", tuple(map(pointer, buffers)), [256])
    return SCALE, launches, "--mcpu=gfx942", f"--compile-flags={BARE} -DR={qualifier}"


def test_restrict_is_advised_with_the_line_to_edit_and_the_gain_that_the_edit_gives(tmp_path):
    source, *options = scale(tmp_path, (0, 1, 2))
    (fix,) = fixes(source, "scale", *options, having="__restrict__")
    assert fix["change"] == "add __restrict__ to arguments 1, 2, 3"
    assert "scale(" in SCALE.read_text().splitlines()[fix["place"]["line"] - 1]
    old, new = (
        submit(*scale(tmp_path, (0, 1, 2), each), "--verify")["functions"][0]["llvm"]
        for each in ("", "__restrict")
    )
    assert fix["figures"]["launch"]["seconds"] == new["launch"]["seconds"]
    assert (fix["figures"]["vgpr"], fix["figures"]["time"]) == (new["vgpr"], new["time"])
    assert new["launch"]["seconds"] < old["launch"]["seconds"]


def test_restrict_is_not_advised_for_pointers_that_a_recorded_launch_has_alike(tmp_path):
    source, *options = scale(tmp_path, (0, 1, 0))
    advised = fixes(source, "scale", *options, having="__restrict__")
    assert {each["change"] for each in advised} <= {"add __restrict__ to argument 2"}


@pytest.mark.parametrize(("other", "advised"), [(3, "1, 2, 3"), (1, "1, 3")])
def test_nor_for_one_that_a_struct_holds_too(other, advised, tmp_path):
    source = tmp_path / "scale.hip"
    text = SCALE.read_text().replace("*R out)", "*R out, Also also)")
    text = text.replace("KERNEL(", "struct Also { int count; float *other; };\nKERNEL(")
    source.write_text(text.replace("weight[j];", "weight[j] + (j ? 0 : *also.other);"))
    arguments = *map(pointer, range(3)), bytes(8) + pointer(other)
    launches = recorded(tmp_path / "l", "scale", "gfx942", arguments, [256])
    options = launches, "--mcpu=gfx942", f"--compile-flags={BARE} -DR= -I{SCALE.parent}"
    (fix,) = fixes(source, "scale", *options, having="__restrict__")
    assert fix["change"] == f"add __restrict__ to arguments {advised}"


@pytest.mark.parametrize("groups", [(128,), (64, 384), (256, 1024)])
def test_a_launch_bound_allows_every_recorded_group(groups, tmp_path):
    arguments = pointer(0), pointer(1), struct.pack("<i", 4096)
    launches = recorded(tmp_path / "l", "nbody", "gfx906", arguments, groups)
    advised = fixes(FOLDER / "nbody.ll", "nbody", launches, having="flat-work-group-size")
    assert bool(advised) == (max(groups) < 1024)
    for each in advised:
        assert int(re.search(r'"1,(\d+)"', each["change"])[1]) >= max(groups)
        assert each["condition"].endswith(f"the largest recorded group has {max(groups)}")


def test_a_launch_bound_is_advised_with_the_gain_that_it_gives_in_the_source():
    source = CASES / "gate" / "arrays_and_bound.hip"
    launch = "--mcpu=gfx908", "--grid=1024", "--workgroup-size=256", "--arguments=_,_,256"
    loose, tight = (f"--compile-flags={BARE} -DBOUND={each}" for each in (1024, 256))
    (fix,) = fixes(source, "mix", *launch, loose, having='"1,256"')
    (row,) = submit(source, *launch, tight, "--verify", "--strategy=llvm")["functions"]
    assert fix["figures"]["scratch_bytes"] == row["llvm"]["scratch_bytes"] == 0
    assert fix["figures"]["launch"]["seconds"] == pytest.approx(
        row["llvm"]["launch"]["seconds"], rel=0.02
    )


def test_on_a_small_grid_fixes_go_by_the_launch_and_the_search_gives_as_much(tmp_path):
    source = CASES / "timing" / "scan.hip"
    arguments = *map(pointer, range(3)), struct.pack("<i", 128)
    launches = recorded(tmp_path / "l", "scan", "gfx942", arguments, [128], grid=32)
    options = launches, "--mcpu=gfx942", f"--compile-flags={BARE}"
    found = fixes(source, "scan", *options, having="")
    seconds = [each["figures"]["launch"]["seconds"] for each in found]
    assert len(set(seconds)) > 2
    assert seconds == sorted(seconds)
    (row,) = submit(source, *options, "--strategy=best", "--verify")["functions"]
    (ours,) = (each for each in found if "our schedule" in each["change"])
    assert ours["figures"]["launch"]["seconds"] == row["tried"][0]["launch_seconds"]
    assert row["final"]["launch"]["seconds"] <= seconds[0]


def test_an_order_for_a_small_grid_beats_one_for_a_full_gpu_on_that_grid(tmp_path):
    source = CASES / "timing" / "scan.hip"
    options = "--mcpu=gfx942", f"--compile-flags={BARE}", "--arguments=_,_,_,128"
    seconds = []
    for grid in (32, 65536):
        code = tmp_path / str(grid)
        submit(source, *options, f"--grid={grid}", "--strategy=best", "--emit-asm", code)
        (assembly,) = code.rglob("*.s")
        (row,) = submit(assembly, "--verify", options[2], "--grid=32")["functions"]
        seconds.append(row["llvm"]["launch"]["seconds"])
    assert seconds[0] < 0.98 * seconds[1]


def test_no_flag_is_advised_after_which_llvms_verifier_fails():
    source = CASES / "schedules" / "bad_live_range.hip"
    clang = "clang-22", "-xhip", "--offload-arch=gfx908", "--offload-device-only", *BARE.split()
    flag, verified = "-amdgpu-sched-strategy=iterative-ilp", ("-mllvm", "-verify-machineinstrs")
    stock = run(
        *clang,
        "-mllvm",
        flag,
        *verified,
        "-fno-crash-diagnostics",
        "-S",
        "-o-",
        source,
        status=None,
    )
    assert "Bad machine code" in stock.stderr
    options = "--mcpu=gfx908", f"--compile-flags={BARE}", "--compiler=clang-22"
    advised = fixes(source, "wave", *options, "--grid=4x60x32", "--workgroup-size=64x4", having="")
    assert advised
    assert not [each for each in advised if flag in each["change"]]


def test_a_setting_that_is_far_behind_on_the_main_launch_has_about_its_time_on_all(tmp_path):
    arguments = pointer(0), pointer(1), struct.pack("<f", 1), struct.pack("<i", 8)
    launches = recorded(tmp_path / "l", "relax", "gfx908", arguments, (64, 128), grid=64)
    options = CASES / "schedules" / "crashes_iterative.hip", launches, "--mcpu=gfx908"
    (row,) = submit(*options, f"--compile-flags={BARE}", "--strategy=best")["functions"]
    behind = [
        each
        for each in row["tried"]
        if SCHED_STRATEGY in each["settings"]
        and (each["launch_seconds"] or 0) > 1.1 * row["tried"][0]["launch_seconds"]
    ]
    assert behind
    for each in behind:
        flags = f"{BARE} -mllvm -{SCHED_STRATEGY}={each['settings'][SCHED_STRATEGY]}"
        (whole,) = submit(*options, f"--compile-flags={flags}", "--strategy=llvm")["functions"]
        seconds = whole["llvm"]["recorded"]["mean_seconds"]
        assert each["launch_seconds"] == pytest.approx(seconds, rel=0.05)


def test_where_only_cold_code_spills_no_bound_is_prescribed_and_more_waves_are_tried(tmp_path):
    source = CASES / "gate" / "cold_spills.hip"
    arguments = pointer(0), struct.pack("<i", 200), struct.pack("<i", 0)
    launches = recorded(tmp_path / "l", "smooth", "gfx942", arguments, [256], grid=8192)
    loose, tight = (
        (launches, "--mcpu=gfx942", f"--compile-flags={BARE} -DBOUND={each}")
        for each in (1024, 256)
    )
    (row,) = submit(source, *loose, "--strategy=best")["functions"]
    (bounded,) = submit(source, *tight, "--strategy=llvm")["functions"]
    assert row["llvm"]["vgpr_spills"] > 0 == bounded["llvm"]["vgpr_spills"]
    assert bounded["llvm"]["launch"]["seconds"] > row["llvm"]["launch"]["seconds"]
    said = gcnsched("explain", source, "smooth", *loose, "--verify").stdout
    assert "That attribute was changed in a trial" in said
    assert "__launch_bounds__" not in said
    assert {"amdgpu-waves-per-eu": "5"} in [each["settings"] for each in row["tried"]]
