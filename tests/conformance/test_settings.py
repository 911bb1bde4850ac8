"""Settings in a schedule line, under stock llc, clang and lld."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest

from scheduler_core.ir.attribute_edits import with_attributes
from scheduler_core.recording import RecordedLaunch
from scheduler_core.schedule_file import (
    NO_ORDER,
    Settings,
    StoredSchedule,
    encode_schedules,
    read_schedules,
    settings_in,
)
from scheduler_core.target.attributes import STORABLE
from tests.conformance.test_shipping import HIP, copy_of_gemm
from tests.support.cli import gcnsched, submit
from tests.support.examples import FOLDER
from tests.support.llc import CASES, remarks, run_llc, tool
from tests.support.recordings import loops, recording
from tests.support.replay import flags_for, identities, llc_with, outcomes, run
from tools.harness.builds import device_code
from worker.llvm.flags import reads_attribute
from worker.llvm.program import find_program
from worker.llvm.toolchain import Llc
from worker.plugin.remarks import ir_fingerprints_in

WAVES, STRATEGY = "amdgpu-waves-per-eu", "amdgpu-sched-strategy"
LARGE, SMALL = (f"_Z5sgemmILi{rows}ELi8EEvPKfS1_Pfj" for rows in (8, 4))
GEMM = (FOLDER / "gemm.ll").read_text()
WINNER = CASES / "schedules" / "pinned_asm_spill.ll"


def line_for(text, name, attributes, *flags, version=22):
    """The line that gives a kernel these attributes, and no order."""
    said = llc_with([], text, "gfx90a", "-gcnsched-identify-ir", *flags, version=version).stderr
    edited = with_attributes(text, {name: attributes})
    before, after = (identities(e, "gfx90a", *flags, version=version)[name] for e in (text, edited))
    settings = Settings(attributes, ir_fingerprints_in(said)[name], after.split()[2], NO_ORDER)
    return f"{before} equal {settings}"


def stored(line, path):
    path.write_bytes(encode_schedules([StoredSchedule.of(line)]))
    return path


@pytest.mark.parametrize(
    "attributes",
    [
        {WAVES: "5"},
        {STRATEGY: "iterative-ilp"},
        {"amdgpu-max-memory-cluster-dwords": "32", WAVES: "1,3"},
    ],
)
def test_a_line_gives_the_code_that_the_attributes_give_in_the_source(attributes):
    done = llc_with([line_for(GEMM, LARGE, attributes)], GEMM, "gfx90a")
    assert outcomes(done) == {LARGE: "applied"}
    written = run_llc(with_attributes(GEMM, {LARGE: attributes}), "gfx90a").stdout
    assert done.stdout == written != run_llc(GEMM, "gfx90a").stdout


def test_after_any_edit_or_under_other_flags_a_line_applies_nothing():
    line, chance = line_for(GEMM, LARGE, {WAVES: "5"}), random.Random(32)
    start = re.search(rf"^define .*@{LARGE}", GEMM, re.MULTILINE).start()
    kernel = start, GEMM.index("\n}", start)
    places = re.compile(r"(?<=, )[1-9]\d*(?=(?:, !dbg !\d+)?$)| nuw| inbounds", re.MULTILINE)
    cases = [(GEMM, "-O2", ()), (GEMM, "-O3", ("-amdgpu-load-store-vectorizer=0",))]
    for found in chance.sample(list(places.finditer(GEMM, *kernel)), 6):
        other = str(int(found[0]) + 1) if found[0].isdecimal() else ""
        cases.append((GEMM[: found.start()] + other + GEMM[found.end() :], "-O3", ()))
    for text, level, flags in cases:
        ordinary = run("llc-22", level, "-mcpu=gfx90a", *flags, stdin=text)
        done = llc_with([line], text, "gfx90a", *flags, level=level)
        assert (outcomes(done), done.stdout) == ({LARGE: "stale"}, ordinary.stdout)


@pytest.mark.parametrize(
    ("searched", "same", "other"),
    [
        ("-amdgpu-load-store-vectorizer=1", "--amdgpu-load-store-vectorizer=true", "0"),
        ("-amdgpu-max-memory-clause=16", "-amdgpu-max-memory-clause=0x10", "2"),
        ("-amdgpu-atomic-optimizer-strategy=DPP", "--amdgpu-atomic-optimizer-strategy=DPP", "None"),
        ("-amdgpu-sched-strategy=max-ilp", "--amdgpu-sched-strategy=max-ilp", "iterative-ilp"),
    ],
)
def test_a_flag_counts_by_its_value_and_not_by_its_spelling(searched, same, other):
    line = line_for(GEMM, LARGE, {WAVES: "5"}, searched)
    assert outcomes(llc_with([line], GEMM, "gfx90a", same)) == {LARGE: "applied"}
    changed = f"{searched.partition('=')[0]}={other}"
    ordinary = run("llc-22", "-O3", "-mcpu=gfx90a", changed, stdin=GEMM)
    done = llc_with([line], GEMM, "gfx90a", changed)
    assert (outcomes(done), done.stdout) == ({LARGE: "stale"}, ordinary.stdout)


@pytest.mark.parametrize(
    "flag",
    [
        "-sink-insts-to-avoid-spills",
        "-lsr-drop-solution",
        "-join-liveintervals=0",
        "-pre-RA-sched=list-burr",
        "-structurizecfg-skip-uniform-regions",
        "-greedy-reverse-local-assignment",
    ],
)
def test_a_flag_for_a_pass_that_all_targets_share_makes_a_line_stale_too(flag):
    ordinary = run("llc-22", "-O3", "-mcpu=gfx90a", flag, stdin=GEMM)
    done = llc_with([line_for(GEMM, LARGE, {WAVES: "5"})], GEMM, "gfx90a", flag)
    assert (outcomes(done), done.stdout) == ({LARGE: "stale"}, ordinary.stdout)


def test_where_the_attributes_cannot_be_taken_back_the_remark_names_them():
    line = line_for(GEMM, LARGE, {WAVES: "5"})
    written = run_llc(with_attributes(GEMM, {LARGE: {WAVES: "5"}}), "gfx90a").stdout
    of_another_build = line.replace(f"then {settings_in(line).fingerprint}", f"then {'0' * 32}")
    with_a_wrong_order = line.removesuffix(NO_ORDER) + "1 0"
    for each, fate in ((of_another_build, "stale"), (with_a_wrong_order, "refused")):
        done = llc_with([each], GEMM, "gfx90a")
        assert (outcomes(done), done.stdout) == ({LARGE: fate}, written)
        assert f"the kernel has been given {WAVES}=5" in done.stderr


@pytest.fixture
def source(tmp_path):
    return copy_of_gemm(tmp_path)


def disassembled(bitcode, version):
    return run(f"llvm-dis-{version}", "-preserve-ll-uselistorder", bitcode, "-o", "-").stdout


def changed_kernels(folder):
    ours, llvms = (device_code((folder / name).read_bytes()) for name in ("ours", "llvms"))
    return {name for name in ours if ours[name] != llvms[name]}


@pytest.mark.parametrize("version", [19, 22])
def test_clang_gives_them_to_one_kernel_only_under_the_flags_of_the_search(version, source):
    folder, clang = source.parent, (f"clang++-{version}", *HIP, "-O3", "-c", source)
    run(*clang, "--offload-device-only", "-emit-llvm", "-o", folder / "gemm.bc")
    text = disassembled(folder / "gemm.bc", version)
    line = line_for(text, LARGE, {WAVES: "5"}, version=version)
    flags = flags_for(stored(line, folder / "app.schedules"), clang[0])
    for debugging, fate, changed in (
        ("-g0", "applied", {LARGE}),
        ("-gline-tables-only", "applied", {LARGE}),
        ("-g", "stale", set()),
    ):
        run(*clang, debugging, "-o", folder / "llvms")
        done = run(*clang, debugging, *flags, "-Werror", "-o", folder / "ours")
        assert (outcomes(done), changed_kernels(folder)) == ({LARGE: fate}, changed)

    line = line_for(text, LARGE, {WAVES: "5"}, "-amdgpu-sdwa-peephole=0", version=version)
    flags = flags_for(stored(line, folder / "app.schedules"), clang[0])
    for value, fate, changed in (("false", "applied", {LARGE}), ("true", "stale", set())):
        given = "-mllvm", f"-amdgpu-sdwa-peephole={value}"
        run(*clang, *given, "-o", folder / "llvms")
        done = run(*clang, *given, *flags, "-o", folder / "ours")
        assert (outcomes(done), changed_kernels(folder)) == ({LARGE: fate}, changed)


@pytest.mark.parametrize("version", [19, 22])
def test_lld_gives_them_to_one_kernel_in_an_rdc_link(version, source):
    folder, clang = source.parent, (f"clang++-{version}", *HIP[2:], "-O3", "-fgpu-rdc")
    run(*clang, "-fPIC", "-x", "hip", "-c", source, "-o", "gemm.o", cwd=folder)
    link = (*clang, "--hip-link", "-no-hip-rt", "-shared", "gemm.o")
    run(*link, "--save-temps", "-o", "llvms", cwd=folder)
    parts = (disassembled(each, version) for each in folder.glob("*.precodegen.bc"))
    (text,) = (each for each in parts if re.search(rf"^define .*@{LARGE}", each, re.MULTILINE))
    line = line_for(text, LARGE, {WAVES: "5"}, version=version)
    flags = flags_for(stored(line, folder / "app.schedules"), clang[0])
    done = run(*link, *flags, "-o", "ours", cwd=folder)
    assert (outcomes(done), changed_kernels(folder)) == ({LARGE: "applied"}, {LARGE})


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A module in which settings win for one kernel. Gives its row, its file and the cache."""
    folder = tmp_path_factory.mktemp("settings")
    options = "--emit-schedules", folder / "app.schedules", "--cache-dir", folder / "cache"
    (row,) = submit(WINNER, *options)["functions"]
    return row, folder / "app.schedules", options


def test_a_setting_that_wins_ships_and_llc_gives_exactly_the_promised_figures(searched):
    row, file, _ = searched
    (line,) = read_schedules(file)
    assert (
        settings_in(line.steps).attributes == row["final"]["settings"] == row["shipped"]["settings"]
    )
    assert row["final"]["launch"]["seconds"] < row["llvm"]["launch"]["seconds"]
    assert "with LLVM's strategy" in line.evidence
    text, mcpu = WINNER.read_text(), row["mcpu"]
    built = run("llc-22", "-O3", f"-mcpu={mcpu}", *flags_for(file, "llc-22"), stdin=text)
    written = with_attributes(text, {row["name"]: row["final"]["settings"]})
    assert built.stdout == run_llc(written, mcpu).stdout
    said = remarks(written, mcpu)[row["name"]]
    assert (said["VGPRs"], said["Occupancy"]) == (row["final"]["vgpr"], row["final"]["occupancy"])


def test_a_setting_is_tried_and_confirmed_on_the_launches_that_count_for_llvms_code(tmp_path):
    launches = [
        RecordedLaunch(count=count, grid=(grid, 1, 1), workgroup=(64, 1, 1), arguments=(bytes(4),))
        for count, grid in ((24, 65536), (1, 60000))
    ]
    file = recording(tmp_path / "l", {"held": launches}, kinds=("dynamic_shared_pointer",))
    options = "--recorded", file, "--emit-schedules", tmp_path / "app.schedules"
    (row,) = submit(WINNER, *options)["functions"]
    final = row["final"]
    assert [each["weight"] for each in final["recorded"]["shapes"]] == [24]
    times = [
        each["launch_seconds"] for each in row["tried"] if each["settings"] == final["settings"]
    ]
    assert final["recorded"]["mean_seconds"] in times


def test_a_second_run_takes_the_trials_from_the_cache_and_keeps_the_line(searched):
    row, file, options = searched
    before = file.read_bytes()
    (again,) = submit(WINNER, *options)["functions"]
    assert (again["timing"]["cached"], again["tried"]) == (True, row["tried"])
    assert file.read_bytes() == before


def test_a_run_that_emits_code_says_that_it_has_no_settings_and_keeps_the_line(searched, tmp_path):
    file = shutil.copy(searched[1], tmp_path / "s")
    report = submit(WINNER, "--emit-schedules", file, "--emit-asm", tmp_path)
    assert (report["functions"][0]["tried"], file.read_bytes()) == ([], searched[1].read_bytes())
    assert any("gets only orders" in each for each in report["run"]["warnings"])


def test_what_the_user_has_set_is_never_loosened(tmp_path):
    chance, ranges = random.Random(32), 0
    for number in range(3):
        least = chance.randint(1, 3)
        own = {WAVES: f"{least},{chance.randint(4, 6)}", STRATEGY: "max-ilp"}
        path = tmp_path / f"{number}.ll"
        path.write_text(with_attributes((FOLDER / "attention.ll").read_text(), {"attention": own}))
        options = "--strategy=best", "--verify", "--effort=20"
        (row,) = submit(path, *options)["functions"]
        tried = [each["settings"] for each in row["tried"] if each["settings"]]
        ranges += sum(WAVES in each for each in tried)
        low, high = map(int, own[WAVES].split(","))
        for settings in tried:
            assert STRATEGY not in settings
            first, last = map(int, settings.get(WAVES, own[WAVES]).split(","))
            assert low <= first <= last <= high
    assert ranges


@pytest.mark.parametrize("version", [19, 22])
def test_only_attributes_that_this_llvm_has_are_tried(version):
    """An LLVM that reads an attribute has its name among the strings of its library."""
    library = Path(f"/usr/lib/llvm-{version}/lib/libLLVM.so").read_bytes()
    llc = Llc(find_program(tool(f"llc-{version}")))
    for name, value in zip(STORABLE[1:], ("0", "max-ilp", "32"), strict=True):
        assert reads_attribute(llc, name, value) == (name.encode() in library)
    options = "--strategy=best", "--verify", "--effort=20", f"--compiler=clang-{version}"
    bare = "--mcpu=gfx942", "--compile-flags=-O3 -nogpuinc -nogpulib", "--grid=32"
    (row,) = submit(CASES / "timing" / "scan.hip", *options, *bare)["functions"]
    tried = {name for each in row["tried"] for name in each["settings"]}
    assert tried
    assert all(name.encode() in library for name in tried)


def test_a_long_search_tries_other_schedulers_on_a_kernel_that_only_computes(tmp_path):
    (tmp_path / "k.ll").write_text(loops("k"))
    options = tmp_path / "k.ll", "--emit-schedules", tmp_path / "app.schedules"
    (usual,), (long,) = (submit(*options, *each)["functions"] for each in ((), ("--effort=20",)))
    assert (usual["llvm"]["launch"]["bound"], usual.get("tried") or []) == ("valu", [])
    strategies = {each["settings"].get("amdgpu-sched-strategy") for each in long["tried"]}
    assert {"max-ilp", "iterative-minreg"} <= strategies


def test_no_setting_is_tried_where_the_ordinary_code_is_at_fault():
    source = CASES / "final_code" / "llvm_wrong_wait.hip"
    options = "--mcpu=gfx950", "--compile-flags=-nogpuinc -nogpulib", "--compiler=clang-22"
    (row,) = submit(source, *options, "--strategy=best", "--verify", "--effort=20")["functions"]
    assert (row["llvm"]["time"]["bound"], row["tried"]) == ("latency", [])


def test_a_setting_whose_code_the_check_refuses_does_not_ship_and_says_why(tmp_path):
    """LLVM seldom breaks a kernel, so here the check objects to all code."""
    (tmp_path / "sitecustomize.py").write_text(
        "import worker.stages.final_check as check\n"
        "check.judge = lambda *_: check.Judgement('it is planted')\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    options = "--emit-schedules", tmp_path / "s", "--no-cache"
    (row,) = submit(WINNER, *options, env={"PYTHONPATH": path})["functions"]
    (refused,) = (each for each in row["tried"] if each["settings"] and each["refusal"])
    assert (refused["refusal"], refused["speed"]) == ("it is planted", None)
    assert refused["launch_seconds"] < row["llvm"]["launch"]["seconds"]
    assert read_schedules(tmp_path / "s") == []
    words = "explain", FOLDER / "gemm.ll", LARGE, "--verify", "--no-cache"
    said = gcnsched(*words, env={"PYTHONPATH": path}).stdout
    assert "but must not ship: it is planted" in said
    assert "use our schedule" not in said


def test_a_setting_with_which_llvm_crashes_says_so():
    source, flags = CASES / "schedules" / "crashes_iterative.hip", "-O3 -g -nogpuinc -nogpulib"
    options = "--mcpu=gfx908", f"--compile-flags={flags}", "--compiler=clang-22", "--effort=20"
    launch = "--grid=64", "--workgroup-size=64", "--arguments=_,_,1.0,8"
    (row,) = submit(source, *options, *launch, "--strategy=best", "--verify")["functions"]
    failed = [each for each in row["tried"] if each["launch_seconds"] is None]
    assert failed
    clang = "clang-22", "-xhip", "--offload-arch=gfx908", "--offload-device-only", *flags.split()
    for each in failed:
        strategy = "-mllvm", f"-{STRATEGY}={each['settings'][STRATEGY]}"
        stock = run(*clang, *strategy, "-fno-crash-diagnostics", "-S", "-o-", source, status=None)
        assert stock.returncode
        assert "died" in each["refusal"]
