"""The two commands of docs/measuring.md, up to the launch itself."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from scheduler_core.schedule_file import orders_in, read_schedules
from tests.support.cli import gcnsched
from tests.support.examples import FOLDER
from tests.support.llc import CASES, tool
from tests.support.toolchains import needs_all, with_triton


def test_the_cmake_script_builds_with_the_trials_order_and_starts_the_program(tmp_path):
    file, source = tmp_path / "s", FOLDER / "cmake" / "kernels.hip"
    flags = "--mcpu=gfx90a", "--compile-flags=-O3 -nogpuinc -nogpulib"
    gcnsched("submit", source, *flags, "--emit-schedules", file)
    variables = {"SCHEDULES": file, "TIMES": tmp_path, "APPLIED": tmp_path / "applied"}
    done = subprocess.run(
        [
            FOLDER / "cmake" / "benchmark.sh",
            tmp_path / "trials",
            f"-DCMAKE_CXX_COMPILER={tool('clang++-22')}",
            f"-DGCNSCHED={Path(sys.executable).with_name('gcnsched')}",
        ],
        env=os.environ | {f"GCNSCHED_{name}": str(each) for name, each in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stderr.splitlines()[-1].startswith("HIP: ")
    applied = (tmp_path / "applied").read_text().splitlines()
    assert applied == [each.key for each in read_schedules(file)] != []


def ordinary_run(folder):
    env = with_triton()
    env["PYTHONPATH"] += f"{os.pathsep}{CASES / 'no_gpu'}"
    command = [sys.executable, str(FOLDER / "triton" / "benchmark.py")]
    cache = {"TRITON_CACHE_DIR": str(folder / "kernels")}
    subprocess.run(command, env=os.environ | env | cache, cwd=folder, check=True)
    return shlex.join(command), env | {"TRITON_CACHE_DIR": str(folder / "trials")}


def test_the_triton_script_leaves_times_that_match_its_cache(tmp_path):
    ordinary_run(tmp_path)
    done = gcnsched("submit", "kernels", "--measured=times.csv", "--json=-", cwd=tmp_path)
    assert json.loads(done.stdout)["functions"][0]["measured"]["nanoseconds"] == 10**7


@needs_all
def test_the_triton_script_tunes(tmp_path):
    command, env = ordinary_run(tmp_path)
    options = "--emit-schedules=s", "--benchmark", command, "--runs=9"
    done = gcnsched("tune", "kernels", *options, env=env, cwd=tmp_path)
    assert "measured -10.0%" in done.stdout
    assert [each.name for each in orders_in(read_schedules(tmp_path / "s"))] == ["matmul"]
