"""Hold our strategies against LLVM's, after allocation: `python -m tools.quality.schedules CORPUS`.

`strategies` compares each greedy strategy with its namesake. `checks` runs the expensive checks
and times the three modes of PressureDiff. `best` compares the search with LLVM's portfolio.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Final

from scheduler_core.results import Row
from scheduler_core.sched.strategies import STAGES
from tools.harness import driver
from tools.harness.modules import gpu_of, kernel_modules
from tools.harness.tally import title
from tools.quality import resumed, search
from tools.quality.peers import run_peers
from worker.runner.pool import core_count

_MODES: Final = ("full", "classic", "off")


def strategies(modules: Sequence[Path], store: Path) -> Iterator[str]:
    """Holds each greedy strategy against LLVM's.

    `max-occupancy` is held against `control`, and the others against a direct compile.
    """
    default, *others = STAGES
    theirs = {
        key: {name: function.figures for name, function in run.functions.items()}
        for key, run in run_peers(modules, others, store).items()
    }
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(core_count()) as pool:
        options = ("--strategy", ",".join(STAGES), "--emit-mir", folder)
        rows = driver.submit(modules, *options).rows
        gpus = {row.mir.after: row.mcpu for row in rows if row.mir}
        paths = [Path(folder, file) for file in gpus]
        ours = dict(zip(gpus, pool.map(resumed.allocated, paths, gpus.values()), strict=True))
        controls = pool.map(resumed.control, modules, map(gpu_of, modules))
        for module, functions in zip(modules, controls, strict=True):
            theirs[module.name, default] = {name: each.figures for name, each in functions.items()}
    yield f"{sum(row.status == 'ok' for row in rows)} of {len(rows)} rows are ok"
    for name in STAGES:
        pairs = {
            title(row): (ours[row.mir.after][row.name], peer)
            for row in rows
            if row.strategy == name and row.kernel and row.mir
            if (peer := theirs[row.module, name].get(row.name))
        }
        waves = [sum(pair[side].waves or 0 for pair in pairs.values()) for side in (0, 1)]
        spills = [sum(pair[side].vgpr_spills or 0 for pair in pairs.values()) for side in (0, 1)]
        lower = [key for key, (one, peer) in pairs.items() if (one.waves or 0) < (peer.waves or 0)]
        yield (
            f"{name}: {waves[0]} waves against {waves[1]} ({waves[0] / waves[1] - 1:+.1%}), "
            f"{spills[0]} spilled VGPRs against {spills[1]}; "
            f"no fewer waves on {len(pairs) - len(lower)} of {len(pairs)} kernels"
        )
        if name == default:
            yield from (f"  {key}: {pairs[key][0].waves} < {pairs[key][1].waves}" for key in lower)


def checks(modules: Sequence[Path], _store: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        # Lowering would be most of each run, so it is done once.
        driver.submit(modules, "--strategy", "none", "--emit-mir", folder)
        mir = sorted(Path(folder).rglob("*.before.mir"))
        runs = {mode: driver.submit(mir, "--pressure-diff", mode).rows for mode in _MODES}
        checked = driver.submit(mir, "--expensive-checks").rows
    for mode, rows in runs.items():
        total = _queries(rows)
        same = sum(row.after == other.after for row, other in zip(rows, checked, strict=True))
        yield (
            f"{mode}: {sum(row.timing.schedule_seconds for row in rows):.1f} s; the diff answers "
            f"{total['diff'] / (total['diff'] + total['tracker']):.1%} of "
            f"{total['diff'] + total['tracker']:,} queries; {same} of {len(rows)} results equal"
        )
    total = _queries(checked)
    yield f"expensive checks: {total['checked']:,} answers, {total['mismatches']} mismatches"


def _queries(rows: list[Row]) -> Counter[str]:
    total: Counter[str] = Counter()
    for row in rows:
        for key in ("diff", "tracker", "checked", "mismatches"):
            total[key] += getattr(row.queries, key, 0)
    return total


SECTIONS: Final = {"strategies": strategies, "checks": checks, "best": search.report}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--sections", nargs="+", choices=list(SECTIONS), default=list(SECTIONS))
    parser.add_argument("--store", type=Path, help="keeps LLVM's figures; default: in the corpus")
    arguments = parser.parse_args()
    modules = kernel_modules([arguments.corpus])
    store = arguments.store or arguments.corpus / ".cache" / "peers"
    for section in arguments.sections:
        print(section, flush=True)
        for line in SECTIONS[section](modules, store):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
