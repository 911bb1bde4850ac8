"""Every heavy step goes to the workers that have its toolchain, and gives the local pool's rows."""

import json
import os

import pytest

from tests.service.rig import finish
from tests.support.built import build_of, library, older_ir, triton_cache
from tests.support.cli import stable_rows, submit
from tests.support.llc import remarks, tool
from tests.support.toolchains import triton_python
from worker.code_identity import code_version
from worker.protocol import Job, Shard, Unit
from worker.service.flags import may_run_triton_with
from worker.service.store.records import Spec
from worker.service.store.runs import Opening, Runs, task_item

UNLISTED = "-amdgpu-waitcnt-forcezero"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return triton_python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, module, python):
    """The arguments of a run with built code and three toolchains, and its report when local."""
    folder = tmp_path_factory.mktemp("mixed")
    inputs = library(folder / "lib.a", 3, 2), older_ir(folder / "old.ll"), module
    arguments = *inputs, triton_cache(folder / "triton", 256), "--verify", "--triton", python
    arguments += "--function", "^k[0-2]$|saxpy|moments"
    return arguments, submit(*arguments, "--no-cache")


def stages_done(rig, stage):
    counters = rig.snapshot().counters
    return sum(n for name, n in counters.items() if name.startswith(f"stage_bucket:{stage}:"))


def test_each_toolchain_has_its_workers_and_the_client_only_plans(rig, mixed, python):
    arguments, local = mixed
    rig.worker("--llc", tool("llc-22"), "--llc", tool("clang-19"))
    rig.worker("--triton", python)
    report = rig.report("submit", *arguments)
    assert stable_rows(report) == stable_rows(local)
    assert report["run"]["warnings"] == local["run"]["warnings"]
    assert report["run"]["llvm_build"] == local["run"]["llvm_build"]
    makers = {row["name"][:2]: row["toolchain"] for row in report["functions"] if row["after"]}
    assert sorted({each.rpartition("-")[0][:8] for each in makers.values()}) == [
        "clang-19",
        "llc-22.1",
        "triton-3",
    ]
    assert (stages_done(rig, "time"), stages_done(rig, "verify")) == (2, 3)
    # Only workers fill the cache in Redis, and these toolchains use no other.
    again = rig.report("submit", *arguments)
    assert {row["timing"]["cached"] for row in again["functions"]} == {True}
    assert stable_rows(again) == stable_rows(local)


def test_what_no_worker_offers_runs_on_the_client_and_is_cached_there(rig, mixed, tmp_path):
    arguments, local = mixed
    rig.worker()
    report = rig.report("submit", *arguments)
    assert stable_rows(report) == stable_rows(local)
    ran_here = [each for each in report["run"]["warnings"] if each.endswith("ran here")]
    assert sorted(each.split()[5][:6] for each in ran_here) == ["clang-", "triton"]
    assert all(row["timing"]["cached"] for row in rig.report("submit", *arguments)["functions"])


def test_a_builds_command_runs_on_the_client_alone(rig, tmp_path):
    log, compiler = tmp_path / "callers", tmp_path / "clang"
    compiler.write_text(f'#!/bin/sh\necho "$CALLER" >> {log}\nexec clang-22 "$@"\n')
    compiler.chmod(0o755)
    rig.worker()
    build = build_of(tmp_path / "build", "saxpy.hip", compiler=compiler)
    report = rig.report("submit", build, env={"CALLER": "client"})
    assert {row["status"] for row in report["functions"]} == {"ok"}
    assert set(log.read_text().splitlines()) == {"client"}


def test_a_flag_that_one_worker_allows_goes_to_that_worker_alone(rig, module):
    arguments = module, "--function=^k0$", "--verify", f"--llc-arg={UNLISTED}"
    plain = rig.worker()
    refusal = rig.command("submit", *arguments, status=2).stderr
    assert f"--allow-flag {UNLISTED[1:]}" in refusal
    rig.worker("--allow-flag", UNLISTED[1:])
    plain.hold()  # If it took the shard, the run would never end.
    (row,) = stable_rows(rig.report("submit", *arguments))
    assert row["llvm"]["vgpr"] == remarks(module.read_text(), "gfx90a", UNLISTED)["k0"]["VGPRs"]
    assert [row] == stable_rows(submit(*arguments))


@pytest.mark.parametrize(
    "environment",
    [{"LD_PRELOAD": "1"}, {"TRITON_HIP_USE_X": "/lib.so"}, {"DISABLE_LLVM_OPT": "load"}],
)
def test_a_worker_sets_no_variable_for_triton_that_could_name_a_file(environment):
    options = {"arch": "gfx942", "warp_size": 64, "enable_fp_fusion": True, "triton": "3.9.0"}
    harmless = {"DISABLE_LLVM_OPT": "disable-lsr", "TRITON_HIP_USE_ASYNC_COPY": "true"}
    assert may_run_triton_with(json.dumps(options | {"environment": harmless}))
    assert not may_run_triton_with(json.dumps(options | {"environment": harmless | environment}))


def test_a_worker_checks_the_options_for_triton_itself(rig):
    rig.worker()
    llvm, _ = rig.snapshot().workers[0].llvms
    options = json.dumps({"environment": {"LD_PRELOAD": os.devnull}})
    units = (Unit(functions=("f",)),)
    shard = Shard(
        module="m", mcpu="gfx90a", kind="ir", code=b"", units=units, label="m/0", triton=options
    )
    spec, runs = Spec(job=Job(), use_cache=False), Runs(rig.connection)
    runs.create(Opening("forged", code_version(), llvm.version, llvm.build, "", spec))
    runs.append("forged", 0, task_item(shard, Job()))
    said = finish(rig.start_client("results", "forged"), status=3).stderr
    assert "do not allow the options for Triton" in said
