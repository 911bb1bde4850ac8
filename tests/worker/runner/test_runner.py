"""A real runner, with faults planted in functions named after them."""

import os
import signal
import threading
import time
import uuid

import pytest
from msgspec.structs import replace

from scheduler_core.options import Options
from tests.support.llc import lower
from tests.support.processes import MARK, marked_processes
from tests.support.redis import wait_for
from tests.support.tiny import ABORTS_LLVM, one_shard, tiny_module
from worker.errors import Cancelled, RunnerDied
from worker.llvm.discovery import find_toolchain
from worker.protocol import Job
from worker.runner.handle import Runner, run_isolating

FAULTS = "crash=crashes,hang=hangs,memory=hoards,raise=raises,corrupt-diff=miscounts"


@pytest.fixture(scope="module")
def llc():
    return find_toolchain(None, verify=True)


@pytest.fixture(scope="module")
def mark():
    return uuid.uuid4().hex


@pytest.fixture(scope="module")
def runner(mark):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCNSCHED_FAULTS", FAULTS)
        patch.setenv(MARK, mark)
        runner = Runner(find_toolchain(None, verify=False))
        yield runner
        runner.close()
    assert not marked_processes(mark)


def only_failure(result, others):
    """The one failed row; the other functions are ok, and not in its reproducer."""
    (failed,) = [row for row in result.rows if row.status == "failed"]
    assert sorted(row.name for row in result.rows if row.status == "ok") == others
    assert failed.kernel
    assert failed.after is None
    assert list(result.files) == [failed.reproducer]
    reproducer = result.files[failed.reproducer].decode()
    assert f"@{failed.name}(" in reproducer
    assert not any(f"@{name}(" in reproducer for name in others)
    return failed


@pytest.mark.parametrize(
    ("guilty", "failure", "cause"),
    [
        ("crashes", "crash", "the runner died: Segmentation fault"),
        ("hoards", "memory", "the runner ran out of memory; the limit is 512 MiB"),
        ("raises", "internal", "a bug in gcnsched: RuntimeError: planted fault"),
        ("miscounts", "mismatch", "miscounts"),
    ],
)
def test_a_bad_function_fails_alone(runner, llc, guilty, failure, cause):
    job = Job(options=Options(expensive_checks=True), memory_limit_mib=512)
    shard = one_shard(llc, tiny_module("a", guilty, "b", "c"), job)
    failed = only_failure(run_isolating(runner, shard, job), ["a", "b", "c"])
    assert (failed.name, failed.failure) == (guilty, failure)
    assert cause in failed.error


def test_a_fatal_error_in_llvm_is_the_cause_and_its_reproducer_repeats_it(runner, llc):
    shard = one_shard(llc, tiny_module("a", "b", "c", extra=ABORTS_LLVM))
    result = run_isolating(runner, shard, Job())
    failed = only_failure(result, ["a", "b", "c"])
    assert failed.failure == "llvm"
    assert "Cannot select: intrinsic %llvm.amdgcn.mfma" in failed.error
    with pytest.raises(AssertionError, match="Cannot select"):
        lower(result.files[failed.reproducer].decode(), "gfx906")


def test_a_hang_ends_at_the_time_limit_and_names_the_function(runner, llc):
    shard = one_shard(llc, tiny_module("a", "hangs"))
    runner.run(one_shard(llc, tiny_module("a")), Job())  # so that loading LLVM is not timed
    with pytest.raises(RunnerDied, match="over the time limit of 2 s") as death:
        runner.run(shard, Job(time_limit_seconds=2))
    assert (death.value.failure, death.value.suspect) == ("timeout", "hangs")


def test_cancelling_kills_the_child_and_the_runner_goes_on(runner, llc, mark):
    deadline = time.monotonic() + 0.3
    with pytest.raises(Cancelled):
        runner.run(one_shard(llc, tiny_module("hangs")), Job(), lambda: time.monotonic() > deadline)
    assert not marked_processes(mark)
    assert runner.run(one_shard(llc, tiny_module("a")), Job()).rows[0].status == "ok"


def test_a_kill_from_outside_changes_no_row(runner, llc, mark):
    shard = one_shard(llc, tiny_module("a"))
    (undisturbed,) = runner.run(shard, Job()).rows
    (pid,) = marked_processes(mark)
    os.kill(pid, signal.SIGSTOP)  # so that the kill finds it with the shard in hand
    killer = threading.Timer(0.2, os.kill, (pid, signal.SIGKILL))
    killer.start()
    (row,) = run_isolating(runner, shard, Job()).rows
    killer.join()
    wait_for(lambda: pid not in marked_processes(mark))
    assert replace(row, timing=undisturbed.timing) == undisturbed


def test_the_embedded_llvm_and_llc_give_the_same_rows_shard_after_shard(runner, llc):
    with_llc = Runner(llc)
    for mcpu in ("gfx1100", "gfx90a", "gfx1100"):
        shard = one_shard(llc, tiny_module("a", mcpu=mcpu), mcpu=mcpu)
        (ours,), (theirs,) = (each.run(shard, Job()).rows for each in (runner, with_llc))
        assert ours.status == "ok"
        assert replace(ours, timing=theirs.timing) == theirs
    with_llc.close()


def test_a_function_that_llvm_removes_gets_a_failed_row(runner, llc):
    extra = 'define void @newer() "target-features"="+gfx11-insts" "target-cpu"="gfx906" {ret void}'
    rows = runner.run(one_shard(llc, tiny_module("a", extra=extra)), Job()).rows
    assert {row.name: row.status for row in rows} == {"a": "ok", "newer": "failed"}
    assert any("LLVM removed this function" in (row.error or "") for row in rows)
