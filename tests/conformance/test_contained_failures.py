"""A failure costs only itself, names its cause, and leaves nothing behind."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from msgspec.structs import replace

from scheduler_core.options import Options
from tests.support.cli import COMMAND, gcnsched, start_gcnsched, submit
from tests.support.examples import FOLDER
from tests.support.llc import CASES
from tests.support.redis import wait_for
from tests.support.tiny import ABORTS_LLVM, one_shard, tiny_module
from worker.llvm.discovery import find_toolchain
from worker.plugin.llc import plugin_in
from worker.protocol import Job
from worker.runner.pool import Pool

HEAD = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) "target-cpu"="gfx90a" {
"""


def nested_loops(depth, trips):
    text = HEAD + "h0:\n"
    for n in range(1, depth + 1):
        text += f"br label %h{n}\nh{n}:\n%i{n} = phi i32 [0, %h{n - 1}], [%x{n}, %l{n}]\n"
    text += f"store volatile i32 0, ptr addrspace(1) %p\nbr label %l{depth}\n"
    for n in range(depth, 0, -1):
        text += f"l{n}:\n%x{n} = add i32 %i{n}, 1\n%c{n} = icmp slt i32 %x{n}, {trips}\n"
        text += f"br i1 %c{n}, label %h{n}, label %l{n - 1}\n"
    return text + "l0:\nret void\n}\n"


def test_a_crash_of_a_strategy_that_is_tried_for_advice_costs_only_a_note():
    llc = CASES / "gate" / "crashing-llc"
    source = (llc.with_name("stencil.hip"), "--mcpu=gfx942", "--compile-flags=-nogpuinc -nogpulib")
    options = ("--strategy=best", "--verify", "--route=mir", "--llc", llc, "--function=four")
    (row,) = submit(*source, *options)["functions"]
    assert (row["status"], row["advice"]["use"]) == ("ok", "ours")
    assert any("-amdgpu-sched-strategy=iterative-ilp" in note for note in row["notes"])


@pytest.mark.parametrize(("depth", "trips"), [(14, "%n"), (6, 1024)])
def test_deep_loops_have_a_row_and_a_time(depth, trips):
    (row,) = submit("-", "--verify", stdin=nested_loops(depth, trips))["functions"]
    assert row["llvm"]["time"]["cached"] > 10**9


def test_a_compiler_that_hangs_meets_the_time_limit(tmp_path):
    (tmp_path / "hipcc").write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / "hipcc").chmod(0o755)
    entry = {"directory": ".", "file": "k.hip", "command": "./hipcc -c k.hip"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    started = time.monotonic()
    assert "time limit" in gcnsched("submit", tmp_path, "--time-limit=0.5", status=2).stderr
    assert time.monotonic() - started < 30


def test_a_plug_in_that_is_removed_under_a_worker_is_built_again(tmp_path, monkeypatch):
    job, llc = Job(options=Options(strategies=("none",)), verify=True), find_toolchain(None, True)
    shard = replace(one_shard(llc, tiny_module("k"), job), route="plugin")
    # This compiler copies the build that the other tests share, which saves ten seconds.
    copier = tmp_path / "c++"
    copier.write_text(f'#!/bin/sh\nfor last; do :; done\ncp {plugin_in(llc).library} "$last"\n')
    copier.chmod(0o755)
    monkeypatch.setenv("CXX", str(copier))
    monkeypatch.setenv("GCNSCHED_PLUGIN_DIR", str(tmp_path / "plugins"))
    with Pool(1, llc) as pool:
        for _ in range(2):
            result = pool.submit(shard, job).result()
            assert [(row.status, row.route) for row in result.rows] == [("ok", "plugin")]
            shutil.rmtree(tmp_path / "plugins")


@pytest.mark.parametrize("end", ["interrupt", "kill", "time limit", "crash"])
def test_nothing_stays_in_the_temporary_folder(end, tmp_path):
    (folder := tmp_path / "tmp").mkdir()
    arguments, env = ("--verify", "--no-cache", "--jobs=1"), {"TMPDIR": str(folder)}
    if end == "crash":
        gcnsched("submit", "-", *arguments, stdin=tiny_module(extra=ABORTS_LLVM), env=env, status=1)
    elif end == "time limit":
        slow = (FOLDER / "attention.ll", "--strategy=best", "--effort=1000", "--time-limit=0.5")
        gcnsched("submit", *slow, *arguments, env=env, status=1)
    else:
        slow = (FOLDER / "attention.ll", "--strategy=best", "--effort=1000")
        process = start_gcnsched("submit", *slow, *arguments, env=env)
        wait_for(lambda: is_paused_in_llc(process.pid))
        process.send_signal(signal.SIGINT if end == "interrupt" else signal.SIGKILL)
        process.communicate()
    assert list(folder.iterdir()) == []


def is_paused_in_llc(pid):
    with suppress(psutil.Error):
        children = psutil.Process(pid).children(recursive=True)
        return any("-gcnsched-forks" in " ".join(child.cmdline()) for child in children)
    return False


def test_a_full_temporary_folder_is_named_as_the_cause(tmp_path):
    command = shlex.join([*COMMAND, "submit", str(FOLDER / "attention.ll"), "--verify"])
    script = f'mount -t tmpfs -o size=16k none "$TMPDIR" && {command}'
    submit(FOLDER / "saxpy.ll", "--verify")  # the plug-in is built, with room
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(isolated, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, "No space left" in done.stderr) == (2, True), done.stderr
    assert "failed on" not in done.stderr


def branches(count):
    text = HEAD + "j0:\n%t = call i32 @llvm.amdgcn.workitem.id.x()\n%v0 = uitofp i32 %t to float\n"
    for n in range(1, count + 1):
        text += f"%c{n} = fcmp ogt float %v{n - 1}, {n}.0\nbr i1 %c{n}, label %t{n}, label %j{n}\n"
        text += f"t{n}:\n%m{n} = fmul float %v{n - 1}, %v0\n"
        text += f"store volatile float %m{n}, ptr addrspace(1) %p\nbr label %j{n}\n"
        text += f"j{n}:\n%v{n} = phi float [%m{n}, %t{n}], [%v{n - 1}, %j{n - 1}]\n"
    return text + "ret void\n}\n"


def test_thousands_of_blocks_need_little_memory():
    """With llc's verifier, this kernel takes over 700 MiB."""
    options = ("--strategy=best", "--verify", "--memory-limit=500")
    (row,) = submit("-", *options, stdin=branches(4500))["functions"]
    assert (row["status"], row["final"]["vgpr_spills"]) == ("ok", 0)
