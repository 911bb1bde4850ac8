"""Submitting to real workers, and the commands that control runs."""

import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.service.rig import FUNCTIONS, ONE_SHARD, SMALLEST_SHARDS, finish, llc_wrapper, rows_of
from tests.support.cli import gcnsched, rows_by_name, stable_rows, submit
from tests.support.launchers import rebuilt, script
from tests.support.llc import resume, tool
from tests.support.redis import wait_for
from tests.support.service import wait_until_gone
from worker.protocol import FORMAT


def cached(report):
    return {row["name"] for row in report["functions"] if row["timing"]["cached"]}


def test_rows_equal_a_local_run_and_then_come_from_the_cache(rig, module, undisturbed, tmp_path):
    rig.worker(jobs=2)
    first = rig.report("submit", module, *SMALLEST_SHARDS)
    assert (stable_rows(first), cached(first)) == (undisturbed, set())

    edited = tmp_path / module.name
    edited.write_text(module.read_text().replace("xor i32 %sum, 7\n", "xor i32 %sum, 77\n"))
    assert cached(rig.report("submit", edited)) == rows_by_name(first).keys() - {"k7"}

    client = rig.server.client
    for key, entry in client.hgetall("gcnsched:cache").items():
        client.hset("gcnsched:cache", key, entry[:-1])
    again = rig.report("submit", module, *ONE_SHARD)
    assert (stable_rows(again), cached(again)) == (undisturbed, set())
    assert rig.counter("cache_hits") == FUNCTIONS - 1


def test_a_detached_run_waits_for_a_worker_and_keeps_its_files(rig, module, undisturbed, tmp_path):
    detached = rig.command("submit", module, "--detach", "--emit-mir", tmp_path / "unused")
    [run] = detached.stdout.splitlines()
    assert "no worker is alive" in detached.stderr
    assert "no worker is alive" in rig.command("status", run).stdout

    rig.worker()
    report = rig.report("results", run, "--emit-mir", tmp_path / "mir")
    assert (report["run"]["id"], stable_rows(report)) == (run, undisturbed)
    after = tmp_path / "mir" / rows_by_name(report)["k3"]["mir"]["after"]
    assert "k3:" in resume(after.read_text(), "gfx90a")
    assert rig.command("runs").stdout.splitlines()[1].split()[:3] == [run, "done", "12/12"]
    assert "had ended" in rig.command("cancel", run).stdout
    refused = rig.command("results", run, "--emit-asm", tmp_path / "asm", status=2)
    assert "needs --emit-asm" in refused.stderr


def test_cancel_stops_running_work_and_frees_the_slot(rig, module):
    worker = rig.worker(faults="hang=k0")
    [runner] = worker.runners()
    client = rig.start_client("submit", module, *ONE_SHARD)
    run = rig.wait_for_claim().id
    rig.command("cancel", run)
    wait_until_gone([runner])
    assert "was cancelled" in finish(client, status=3).stderr
    assert rig.server.client.keys("gcnsched:run:*:*") == []

    client = rig.start_client("submit", module, *ONE_SHARD)
    rig.wait_for_claim()
    client.send_signal(signal.SIGINT)
    finish(client, status=130)
    assert [run.state for run in rig.runs()] == ["cancelled", "cancelled"]


def test_with_no_worker_the_client_says_so_and_then_gives_up(rig, module):
    client = rig.start_client("submit", module, env={"GCNSCHED_PATIENCE": "3"})
    warning, advice, error = finish(client, status=3).stderr.splitlines()
    assert "no worker is alive" in warning
    assert f"gcnsched results {rig.runs()[0].id}" in advice
    assert "no worker is alive" in error


def test_a_run_is_pinned_to_its_llvm(rig, module, tmp_path):
    """And a client with no llc at all borrows the workers'."""
    worker = rig.worker()
    run = rig.detach(module, "--llc", llc_wrapper(tmp_path))
    status = rig.report("status", run)
    assert (status["workers"], status["done"]) == (0, 0)
    assert status["llvm_build"] in status["problem"]

    one_kernel = (module, "--verify", "--function", "^k1$")
    borrowed = rig.report("submit", *one_kernel, env={"PATH": str(tmp_path / "nothing")})
    assert stable_rows(borrowed) == stable_rows(submit(*one_kernel))
    assert borrowed["functions"][0]["final"]["occupancy"] == 8
    assert borrowed["run"]["llvm_build"] in worker.log()
    assert rig.runs()[0].rows_done == 0


def test_a_worker_stops_when_its_llc_is_rebuilt(rig, tmp_path):
    worker = rig.worker("--llc", llc_wrapper(tmp_path))
    llc_wrapper(tmp_path, "# another build")
    assert worker.process.wait(30) == 2
    assert rig.snapshot().workers == []


def test_a_worker_stops_when_the_llc_behind_its_script_is_rebuilt(rig, tmp_path):
    real = shutil.copy(tool("llc-22"), tmp_path / "real")
    worker = rig.worker("--llc", script(tmp_path / "llc", f'exec {real} "$@"'))
    rebuilt(tool("llc-22"), tmp_path / "new").replace(real)
    assert worker.process.wait(20) == 2


def test_bad_functions_fail_alone(rig, module, undisturbed):
    """A crash, a hang, and a corrupted PressureDiff, each through Celery and into the metrics."""
    rig.worker(faults="crash=k2,hang=k5,corrupt-diff=k8", jobs=2)
    options = ("--expensive-checks", "--time-limit", 4, *SMALLEST_SHARDS)
    rows = rows_by_name(rig.report("submit", module, *options, status=1))
    failures = {name: row["failure"] for name, row in rows.items() if row["status"] != "ok"}
    assert failures == {"k2": "crash", "k5": "timeout", "k8": "mismatch"}
    for name in failures:
        reproducer = Path(rows[name]["reproducer"]).read_text()
        assert (reproducer.count("define "), f"@{name}(" in reproducer) == (1, True)
    assert all(word in rows["k8"]["error"] for word in ("k8", "got", "expected"))
    survivors = [row for row in undisturbed if row["name"] not in failures]
    assert [rows[row["name"]]["after"] for row in survivors] == [row["after"] for row in survivors]

    metrics = rig.exporter().scrape()
    assert metrics["gcnsched_mismatches_total"] == 1
    assert metrics["gcnsched_functions_total{outcome=ok}"] == FUNCTIONS - 3
    assert metrics["gcnsched_functions_total{outcome=timeout}"] == 1
    assert rig.server.client.hlen("gcnsched:cache") == FUNCTIONS - 3


def test_sigterm_leaves_no_process_and_hands_shards_back(rig, module, undisturbed):
    worker = rig.worker(faults="hang=k0")
    client = rig.start_client("submit", module, *ONE_SHARD)
    rig.wait_for_claim()
    family = worker.family()
    worker.process.terminate()
    assert worker.process.wait(10) == 0
    wait_until_gone(family)
    assert (rig.snapshot().workers, rig.runs()[0].shards_waiting) == ([], 1)
    rig.worker()
    assert rows_of(finish(client)) == undisturbed
    assert rig.counter("retries") == 0


def test_unknown_and_newer_runs_are_refused(rig, module):
    assert "no run nonsense" in rig.command("status", "nonsense", status=2).stderr
    run = rig.detach(module)
    rig.server.client.hset(f"gcnsched:run:{run}", "format", FORMAT + 1)
    assert f"format {FORMAT + 1}" in rig.command("results", run, status=2).stderr


@pytest.mark.parametrize("command", ["submit", "results", "worker"])
def test_an_absent_redis_exits_3_within_seconds(command, module, tmp_path):
    argument = {"submit": [module], "results": ["some-run"]}.get(command, [])
    started = time.monotonic()
    done = gcnsched(command, *argument, "--redis", f"unix://{tmp_path}/absent", status=3)
    assert time.monotonic() - started < 15
    [line] = done.stderr.splitlines()
    assert "cannot reach Redis" in line


def test_a_frozen_redis_exits_3_too(rig):
    rig.server.process.send_signal(signal.SIGSTOP)
    client = rig.start_client("runs")
    wait_for(client.poll, 15, "the client to give up")
    assert "cannot reach Redis" in finish(client, status=3).stderr
