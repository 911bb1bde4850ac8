"""A build's commands and source files as inputs, with the real CMake and clang."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.submit.inputs.conftest import HIP_SOURCE
from tests.support.cli import gcnsched, rows_by_name, submit
from tests.support.examples import FOLDER
from tests.support.launchers import script
from tests.support.llc import tool
from tests.support.replay import run

FLAGS = "-x hip --offload-arch=gfx90a -nogpuinc -nogpulib -O2"
COMPARED = ("occupancy", "vgpr", "sgpr", "vgpr_spills", "sgpr_spills", "scratch_bytes", "lds_bytes")


def figures(report):
    return {(row["name"], *(row["llvm"][key] for key in COMPARED)) for row in report["functions"]}


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def database(folder, *commands, name="compile_commands.json"):
    (folder / "scale.hip").write_text(HIP_SOURCE)
    entries = [{"directory": str(folder), "file": "scale.hip"} | each for each in commands]
    (folder / name).write_text(json.dumps(entries))
    return folder / name


def test_an_untouched_cmake_build_gives_the_figures_of_its_program(tmp_path):
    examples, build = shutil.copytree(FOLDER, tmp_path / "my examples"), tmp_path / "build"
    settings = [f"-DCMAKE_CXX_COMPILER={tool('clang++-22')}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    settings.append(f"-DGCNSCHED={Path(sys.executable).with_name('gcnsched')}")
    run(tool("cmake"), "-S", examples / "cmake", "-B", build, *settings)
    before = listing(tmp_path)
    verified = submit(build, "--verify", "--strategy=none")
    assert listing(tmp_path) == before
    run("cmake", "--build", build, "--target", "gemm_llvm")
    assert figures(verified) == figures(submit(build / "gemm_llvm"))
    assert verified["run"]["warnings"] == []


def test_an_older_llvms_count_of_waves_costs_a_kernel_neither_its_time_nor_a_warning(tmp_path):
    (tmp_path / "k.hip").write_text("__attribute__((global)) void k(float *p) { *p += 1; }")
    flags = "-x hip --offload-arch=gfx908 --offload-device-only -O3 -nogpuinc -nogpulib"
    report = submit(
        database(tmp_path, {"command": f"clang++-19 {flags} -c k.hip", "file": "k.hip"}), "--verify"
    )
    assert report["functions"][0]["llvm"]["launch"]["seconds"] > 0
    assert report["run"]["warnings"] == []
    said = gcnsched("explain", tmp_path / "compile_commands.json", "k", "--verify").stdout
    assert "Only the hardware limits it: gfx908 runs at most 10 waves" in said


def test_the_builds_own_compiler_gives_llvm_whether_or_not_it_has_run(tmp_path):
    command = f"clang++-19 {FLAGS} -c scale.hip -o scale.o"
    file = database(tmp_path, {"command": command})
    unbuilt = figures(submit(file))
    run(*command.split(), cwd=tmp_path)
    assert unbuilt == figures(submit(tmp_path / "scale.o"))


@pytest.mark.parametrize(
    "command",
    [
        f"ccache clang++-22 {FLAGS} -c scale.hip",
        "clang++-22 @outer.rsp -c scale.hip",
        "./hipcc -c scale.hip",
        f"clang++-22 {FLAGS} -c scale.hip -o scale.o -MD -MF a.d -MJ a.json --save-temps "
        "-ftime-trace -fsave-optimization-record -fstack-usage --serialize-diagnostics a.dia",
        f"clang++-22 {FLAGS} -fgpu-rdc --offload-new-driver -c scale.hip",
        f"clang++-22 {FLAGS} -mcode-object-version=4 -c scale.hip",
    ],
    ids=["launcher", "response-files", "hipcc", "by-products", "rdc", "code-object-version"],
)
def test_commands_run_as_builds_write_them_and_leave_nothing(load, tmp_path, command):
    (tmp_path / "outer.rsp").write_text("@inner.rsp\r\n'-DUNUSED=a b'\r\n")
    (tmp_path / "inner.rsp").write_text(FLAGS)
    script(tmp_path / "hipcc", f'exec clang++-22 {FLAGS} "$@"')
    file = database(tmp_path, {"command": command}, {"arguments": ["cc", "-c", "host.c"]})
    before = listing(tmp_path)
    (source,), problems = load(file)
    assert (source.name, source.mcpu, source.target.opt_level) == ("scale.hip", "gfx90a", 2)
    assert problems.errors == []
    assert not any("-mllvm" in warning for warning in problems.warnings)
    assert listing(tmp_path) == before


def test_a_file_that_fails_stops_no_other(tmp_path):
    (tmp_path / "bad.hip").write_text("#include <absent.h>")
    commands = [
        {"command": f"clang++-22 {FLAGS} -c {f}", "file": f} for f in ("bad.hip", "scale.hip")
    ]
    build = database(tmp_path, *commands, {"command": "no-such-hipcc -c a.hip"})
    done = gcnsched("submit", build, "--json=-", status=2)
    assert list(rows_by_name(json.loads(done.stdout))) == ["scale"]
    first, second = done.stderr.splitlines()[-2:]
    assert "bad.hip: its command failed" in first
    assert "absent.h" in first
    assert "no-such-hipcc" in second


def test_a_changed_header_counts_even_with_its_old_size_and_time(tmp_path):
    (tmp_path / "a name.h").write_text("#define scale first")
    command = f"clang++-22 {FLAGS} -include 'a name.h' -c scale.hip"
    file = database(tmp_path, {"command": command})
    assert list(rows_by_name(submit(file))) == ["first"]
    stamp = (tmp_path / "a name.h").stat()
    (tmp_path / "a name.h").write_text("#define scale again")
    os.utime(tmp_path / "a name.h", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert list(rows_by_name(submit(file))) == ["again"]


def test_a_database_that_is_only_found_never_runs(load, tmp_path):
    (tmp_path / "deep").mkdir()
    script(tmp_path / "hipcc", f"touch {tmp_path}/ran")
    database(tmp_path / "deep", {"command": "../hipcc -c scale.hip"})
    for argument in (tmp_path, tmp_path / "**/*.json", tmp_path / "*"):
        assert load(argument)[0] == []
    assert not (tmp_path / "ran").exists()
    load(tmp_path / "deep")
    assert (tmp_path / "ran").exists()


def test_a_database_without_a_gpu_command_says_so(refusal, tmp_path):
    file = database(tmp_path, {"command": "nvcc -c a.cu"})
    assert "no HIP or OpenCL command" in refusal(file)
    assert "no HIP or OpenCL command" in refusal(tmp_path)
    file.write_text('[{"directory": ')
    assert "not a compilation database" in refusal(file)


def test_a_source_file_takes_its_flags(tmp_path):
    (tmp_path / "k.hip").write_text(HIP_SOURCE)
    (tmp_path / "k.cl").write_text("kernel void fill(global int *p) { *p = VALUE; }")
    options = ("--mcpu=gfx906,gfx1100", "--compile-flags=-nogpuinc -nogpulib -DVALUE=1")
    rows = submit("k.hip", "k.cl", *options, cwd=tmp_path)["functions"]
    assert [(row["name"], row["mcpu"]) for row in rows if row["kernel"]] == [
        (name, gpu) for name in ("fill", "scale") for gpu in ("gfx1100", "gfx906")
    ]
    assert "pass --mcpu" in gcnsched("submit", tmp_path / "k.hip", status=2).stderr
