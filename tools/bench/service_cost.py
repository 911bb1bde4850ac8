"""What the service costs: time against the local pool, and Redis's work for each shard.

    python -m tools.bench.service_cost INPUT... [--rounds N]

It starts a Redis and a worker of its own. Options that it does not know go to `submit`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from scheduler_core.results import Row, Timing
from submit.report import read_report
from tools.harness.driver import GCNSCHED, private_cluster
from worker.service.store.address import parse_address
from worker.service.store.connection import Connection
from worker.service.store.snapshot import take_snapshot

_REDIS_CONF: Final = Path(__file__).parents[2] / "deploy" / "redis.conf"
_CPU: Final = ("used_cpu_sys", "used_cpu_user")


class _Times(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rounds", type=int, default=3)
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name, private_cluster(_REDIS_CONF) as url:
        folder, connection = Path(name), Connection(parse_address(url))
        local, cluster = [], []
        cost: Counter[str] = Counter()
        for turn in range(options.rounds):
            # Empty caches, so that each side does all of its work and also stores the results.
            cold = [*arguments, "--cache-dir"]
            local.append(_submit([*cold, f"{folder}/local{turn}"], folder / "local.json"))
            with connection.commands() as client:
                client.delete("gcnsched:cache", "gcnsched:cache:used", "gcnsched:cache:bytes")
            cost.subtract(_redis_totals(connection))
            remote = [*cold, f"{folder}/cluster{turn}", "--redis", url]
            cluster.append(_submit(remote, folder / "cluster.json"))
            cost.update(_redis_totals(connection))
            print(f"round {turn + 1}: local {local[-1]}, cluster {cluster[-1]}")
        rows = _stable_rows(folder / "local.json")
        if rows != _stable_rows(folder / "cluster.json"):
            sys.exit("the cluster's rows differ from the local ones")
        print(f"{len(rows)} equal rows")
        for index, kind in enumerate(_Times._fields):
            ratios = [ours[index] / pool[index] for ours, pool in zip(cluster, local, strict=True)]
            print(f"cluster / local, {kind} time: {statistics.median(ratios):.3f}")
        _print_cost(cost, connection, options.rounds * len(rows))


def _submit(arguments: Sequence[str], report: Path) -> _Times:
    wall, cpu = time.monotonic(), _cpu_seconds(os.getpid())
    command = [*GCNSCHED, "submit", *arguments, "--json", str(report)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return _Times(time.monotonic() - wall, _cpu_seconds(os.getpid()) - cpu)


def _cpu_seconds(pid: int) -> float:
    """The CPU time of a process and all its descendants, ended or not."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(_cpu_seconds(int(child)) for child in children)


def _stable_rows(report: Path) -> list[Row]:
    return [msgspec.structs.replace(row, timing=Timing()) for row in read_report(report).functions]


def _redis_totals(connection: Connection) -> dict[str, int]:
    """Redis's own counters. Times are in microseconds."""
    with connection.commands() as client:
        info = client.info("all")
    counters = take_snapshot(connection).counters
    cpu = sum(value for name, value in info.items() if name.removesuffix("_children") in _CPU)
    return {
        "shards": round(sum(v for k, v in counters.items() if k.startswith("stage_bucket:parse"))),
        "work": round(1e6 * sum(v for k, v in counters.items() if k.startswith("stage_seconds"))),
        "cpu": round(1e6 * cpu),
        "commands": info["total_commands_processed"],
        "scripts": info.get("cmdstat_evalsha", {}).get("calls", 0),
        "bytes": info["total_net_input_bytes"] + info["total_net_output_bytes"],
    }


def _print_cost(cost: Counter[str], connection: Connection, rows: int) -> None:
    """Prints what Redis spends on each shard.

    The client's polling and the worker's ticks are counted in, as if the shards caused them.
    """
    shards = cost["shards"]
    with connection.commands() as client:
        kept = sum(client.memory_usage(key, samples=0) for key in client.keys("gcnsched:run:*"))
        peak = client.info("memory")["used_memory_peak"]
    print(f"for each of {shards} shards, which took {cost['work'] / shards / 1e3:.0f} ms to run:")
    print(f"  {cost['scripts'] / shards:.1f} scripts, {cost['commands'] / shards:.0f} commands")
    print(f"  {cost['bytes'] / shards / 1e3:.1f} kB in and out")
    print(f"  {cost['cpu'] / shards / 1e3:.2f} ms of Redis's CPU")
    print(f"half a core of Redis feeds {cost['work'] / cost['cpu'] / 2:.0f} runners")
    print(f"a stored row takes {kept / rows:.0f} bytes; Redis's peak was {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
