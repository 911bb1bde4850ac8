"""Real HIP programs under `record --dry-run`. Each number is that of a scene in scenes.hip."""

import json
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from submit.inputs.recording_file import read_recording
from tests.support.cli import gcnsched, start_gcnsched
from tests.worker.record.conftest import CASES, build, record

UNKNOWN = None


def number(data):
    return int.from_bytes(data, "little")


def bounds(kernel, grid):
    """For the launches on this grid, how often each bound was seen in memory."""
    launches = [each for each in kernel.launches if each.grid[0] == grid]
    return {number(each.memory[0][1]) if each.memory else UNKNOWN: each.count for each in launches}


@pytest.fixture(scope="module")
def everything(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    only_code = ["--offload-arch=gfx90a", "--offload-device-only", "-c"]
    module = build("record/kernels.h", folder / "module.co", *only_code)
    return *record(folder, scenes, "all", module), (folder / "app.launches").read_text()


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        pytest.param(1, {UNKNOWN: 1}, id="never-filled"),
        pytest.param(2, {2: 1}, id="copied-from-the-host"),
        pytest.param(3, {UNKNOWN: 1}, id="written-by-a-kernel"),
        pytest.param(4, {UNKNOWN: 1}, id="copied-on-the-device"),
        pytest.param(5, {UNKNOWN: 1}, id="copied-to-the-host-and-back"),
        pytest.param(6, {6: 1}, id="filled-again-on-the-host"),
        pytest.param(7, {7: 1}, id="memset"),
        pytest.param(8, {8: 2, 80: 1}, id="equal-arguments-and-other-memory"),
        pytest.param(9, {9: 1}, id="2d-copy"),
        pytest.param(10, {UNKNOWN: 1}, id="between-the-rows"),
        pytest.param(11, {UNKNOWN: 1}, id="managed-and-untouched"),
        pytest.param(12, {12: 1}, id="managed"),
        pytest.param(13, {UNKNOWN: 1}, id="managed-and-written-by-a-kernel"),
        pytest.param(14, {14: 1}, id="managed-and-filled-again"),
        pytest.param(16, {16: 1}, id="part-of-a-result-filled-again"),
        pytest.param(17, {UNKNOWN: 1}, id="the-rest-of-that-result"),
        pytest.param(21, {20: 1}, id="cooperative"),
        pytest.param(22, {20: 1}, id="ext"),
        pytest.param(23, {20: 1}, id="module"),
        pytest.param(24, {20: 1}, id="module-with-extra"),
        pytest.param(25, {20: 1}, id="grid-in-work-items"),
        pytest.param(26, {20: 1}, id="absent-runtime-opened-by-path"),
        pytest.param(27, {}, id="refused"),
        pytest.param(31, {30: 3}, id="captured"),
        pytest.param(32, {30: 3}, id="captured-on-a-joined-stream"),
        pytest.param(33, {33: 1}, id="nodes-run-by-their-dependencies"),
        pytest.param(34, {33: 1}, id="changed-node"),
        pytest.param(41, {40: 2}, id="parent-and-child"),
        pytest.param(42, {40: 1}, id="before-exec"),
        pytest.param(43, {40: 1}, id="killed-after-exec"),
    ],
)
def test_a_launch_has_the_bound_that_a_gpu_would_have_or_none(everything, scene, expected):
    assert bounds(everything[1]["loop"], scene) == expected


def test_a_variable_has_its_first_value_until_it_is_set(everything):
    kernel = everything[1]["by_constant"]
    assert (bounds(kernel, 1), bounds(kernel, 2)) == ({21: 1}, {6: 1})


def test_memory_that_decides_nothing_stays_out_of_the_file(everything):
    assert bounds(everything[1]["loop"], 15) == {8: 1}
    assert b"a pa".hex() not in everything[2]


def test_the_user_is_told_what_the_dry_run_could_not_do(everything):
    said = everything[0].stderr
    assert "does not serve hipIpcGetMemHandle" in said
    assert "a launch was refused" in said
    assert "nothing was computed" in said
    assert "exited with status 3" in said
    assert "loop depend on memory that is not known" in said


def test_the_program_sees_one_die_of_an_mi250x(everything):
    # Three groups with 20,000 bytes each fit in 64 KiB.
    assert everything[0].stdout == "gfx90a 110 64 64 65536 1 3\n"


def test_padding_addresses_and_the_order_of_threads_change_nothing(scenes, tmp_path):
    files = []
    for _ in range(2):
        _, kernels = record(tmp_path, scenes, "unsteady", gpu="gfx1100")
        files.append((tmp_path / "app.launches").read_text())
    assert files[0] == files[1]
    (launch,) = kernels["padded"].launches
    assert (launch.count, kernels["padded"].gpu) == (200, "gfx1100")
    assert launch.arguments[0][:16].hex() == "01000000204e00000200000000000000"
    assert sum(each.count for each in kernels["counted"].launches) == 400


def test_a_million_launches_have_exact_counts_and_a_fair_sample(scenes, tmp_path):
    _, kernels = record(tmp_path, scenes, "million")
    assert bounds(kernels["loop"], 1) == {5: 1_000_000}
    for kernel in kernels.values():
        assert sum(each.count for each in kernel.launches) == 1_000_000
        assert len(kernel.launches) <= 64
    counted = kernels["counted"].launches
    steps = sum(each.count * (number(each.arguments[0]) - (1 << 20)) for each in counted)
    assert steps == pytest.approx(sum(range(1_000_000)), rel=0.1)
    assert [each.count for each in counted if each.grid[0] == 4096] == [1]
    groups = sum(each.count * each.grid[0] for each in kernels["moving"].launches)
    assert groups == pytest.approx(1_500_000, rel=0.1)


def test_a_sample_keeps_the_launches_that_forbid_a_launch_bound_or_restrict(scenes, tmp_path):
    launches = record(tmp_path, scenes, "rare")[1]["loop"].launches
    assert len(launches) <= 64
    assert [each.count for each in launches if each.workgroup[0] == 128] == [1]
    assert [each.count for each in launches if len(set(each.arguments)) == 1] == [1]


def test_a_loop_that_waits_for_a_result_ends_at_the_limit(scenes, tmp_path):
    done, kernels = record(tmp_path, "--launch-limit", 5000, scenes, "waiting")
    assert [each.count for each in kernels["set"].launches] == [5000]
    assert "limit of 5,000 launches" in done.stderr


def test_a_program_that_only_waits_is_ended(scenes, tmp_path):
    done, kernels = record(tmp_path, "--idle-limit", 0.2, "sh", "-c", '"$0" hanging; :', scenes)
    assert bounds(kernels["loop"], 1) == {1: 1}
    assert "see --idle-limit" in done.stderr


def test_the_time_limit_counts_the_time_in_which_the_program_waits_for_us(scenes, tmp_path):
    """Here reading a launch uses up that limit. Otherwise the idle limit would be met first."""
    (tmp_path / "sitecustomize.py").write_text(
        "import time\n"
        "from worker.record.capture import RecordedCode\n"
        "usual = RecordedCode.capture\n"
        "RecordedCode.capture = lambda *given: time.sleep(3) or usual(*given)\n"
    )
    words = "--dry-run=gfx90a", "--time-limit=3", "--idle-limit=1", "-o", tmp_path / "l"
    done = gcnsched("record", *words, scenes, "hanging", env={"PYTHONPATH": str(tmp_path)})
    assert "see --time-limit" in done.stderr


def test_the_program_is_asked_once_about_a_page_that_is_not_known(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from gcnsched_triton.recorder.wire import Channel\n"
        "usual = Channel.ask\n"
        "Channel.ask = lambda *given, **more: print(given[1].name) or usual(*given, **more)\n"
    )
    flags = "--offload-arch=gfx90a", "-lamdhip64"
    program = build("record/own_results.hip", tmp_path / "app", *flags)
    done, _ = record(tmp_path, program, env={"PYTHONPATH": str(tmp_path)})
    assert "each_its_own depend on memory that is not known" in done.stderr
    assert done.stdout.split().count("READ") == 1


def test_an_interrupt_keeps_what_was_seen(scenes, tmp_path):
    file, script = tmp_path / "app.launches", 'echo "$GCNSCHED_COLLECTOR"; exec "$0" hanging'
    words = ["--dry-run", "gfx90a", "-o", file, "sh", "-c", script, scenes]
    with start_gcnsched("record", *words) as running:
        folder = Path(running.stdout.readline().strip()).parent
        assert running.stdout.readline() == "hanging\n"
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    assert read_recording(file).kernels[0].launches[0].count == 1
    assert not folder.exists()


def test_a_failed_recording_names_the_cause_and_keeps_the_older_file(scenes, tmp_path):
    file = tmp_path / "app.launches"
    file.write_text("older")
    done = gcnsched("record", "--dry-run", "gfx942", "-o", file, scenes, "killed", status=2)
    assert "no code for gfx942, only for gfx1100, gfx90a" in done.stderr
    assert file.read_text() == "older"


def test_a_program_for_an_absent_runtime_gets_the_time_of_its_real_launch(tmp_path):
    names = "hipMalloc hipMemcpy hipLaunchKernel hipDeviceSynchronize __hipRegisterFatBinary"
    (tmp_path / "absent.c").write_text("".join(f"void {each}() {{}}" for each in names.split()))
    (tmp_path / "versions").write_text("hip_7.0 { global: *; };")
    linking = "-Wl,-soname,libamdhip64.so.7,--version-script=versions"
    subprocess.run(["gcc", "-shared", "absent.c", linking], cwd=tmp_path, check=True)
    flags = ["--offload-arch=gfx90a", "-x", "none", tmp_path / "a.out", "-lamdhip64"]
    program = build("timing/host.hip", tmp_path / "host", *flags)
    seconds = []
    for length in (500, 5000):
        done, _ = record(tmp_path, program, length)
        assert "version" not in done.stderr
        recorded = ["--recorded", tmp_path / "app.launches", "--json", "-"]
        (row,) = json.loads(gcnsched("submit", program, *recorded).stdout)["functions"]
        assert not row["llvm"]["launch"].get("assumed")
        seconds.append(row["llvm"]["launch"]["seconds"])
    assert seconds[1] / seconds[0] == pytest.approx(10, rel=0.1)


def test_with_a_gpu_calls_are_passed_on_and_memory_is_read_back(tmp_path):
    runtime = tmp_path / "libamdhip64.so"
    compiler = ["g++", "-shared", "-fPIC", CASES / "record/runtime.cpp"]
    subprocess.run([*compiler, "-o", runtime], check=True)
    flags = ["--offload-arch=gfx90a", "--offload-arch=gfx1100", "-x", "none", runtime]
    program = build("record/with_gpu.hip", tmp_path / "program", *flags)
    done, kernels = record(tmp_path, program, gpu=None)
    assert done.stdout == subprocess.check_output(program, text=True) == "719\n4\n"
    assert kernels["loop"].gpu == "gfx1100"
    # Within a graph, what an earlier kernel writes cannot be read back in time.
    expected = {1: {5: 2, 9: 1}, 13: {}, 2: {9: 1}, 3: {UNKNOWN: 1}}
    assert {grid: bounds(kernels["loop"], grid) for grid in expected} == expected
    assert not read_recording(tmp_path / "app.launches").is_dry_run
