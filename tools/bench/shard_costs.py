"""Measure what the size of shards costs: the CPU time to lower all of a module, for each size.

    python -m tools.bench.shard_costs MODULE [--cost N ...] [--function REGEX] [--allocating]

Small shards repeat LLVM's set-up and their shared callees; large ones pay for the MIR printer,
which walks the whole shard for each function.
"""

import re
import time
from contextlib import closing
from pathlib import Path

import click

from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.source import InputOptions
from submit.run.plan import plan
from worker.llvm.toolchain import Embedded
from worker.protocol import Job, Shard


@click.command(help=__doc__)
@click.argument("module", type=Path)
@click.option("--cost", type=int, multiple=True, help="Sizes besides the default.")
@click.option("--function")
@click.option("--allocating", is_flag=True, help="Compile carried callees too.")
def main(module: Path, cost: tuple[int, ...], function: str | None, allocating: bool) -> None:
    problems = Problems()
    with closing(Embedded()) as llvm:
        sources = list(
            load_sources(
                [module], InputOptions(), toolchains=Toolchains.only(llvm), problems=problems
            )
        )
    if problems.errors:
        raise SystemExit("\n".join(problems.errors))
    print(f"{'cost':>10} {'shards':>7} {'text MB':>8} {'cut s':>6} {'lower s':>8}")
    for size in [None, *cost]:
        started = time.process_time()
        work = plan(
            sources,
            Job(emit_mir=allocating),
            is_wanted=re.compile(function or "").search,
            shard_cost=size,
        )
        shards = [shard for shard in work if isinstance(shard, Shard)]
        cut = time.process_time()
        for shard in shards:
            llvm.lower(shard.text, shard.target)
        megabytes = sum(len(shard.text) for shard in shards) / 1e6
        print(
            f"{'default' if size is None else size:>10} {len(shards):7} {megabytes:8.1f} "
            f"{cut - started:6.1f} {time.process_time() - cut:8.1f}"
        )


if __name__ == "__main__":
    main()
