"""The figures that are compared, and which way is better for each."""

from typing import Final, get_args

from msgspec import Struct
from msgspec.structs import asdict

from scheduler_core.causes import WORDS, Cause
from scheduler_core.model.objective import estimated_waves, running_waves
from scheduler_core.model.speed import NOISE
from scheduler_core.results import Allocated, Basis, Estimate, FindingKind, Row, Stack, Time

# Times vary from run to run, so they count as moved only beyond both of these.
_NOISE_SECONDS: Final = 0.1
_NOISE_FRACTION: Final = 0.25


class Metric(Struct, frozen=True):
    label: str
    higher_is_better: bool = False
    noisy: bool = False
    is_time: bool = False  # a modelled one

    def harm(self, old: float, new: float) -> float:
        """How much worse `new` is: negative if it is better, and 0 within the noise."""
        if self.noisy and abs(new - old) <= max(_NOISE_SECONDS, _NOISE_FRACTION * min(old, new)):
            return 0
        if self.is_time and abs(new - old) <= NOISE * old:
            return 0
        return old - new if self.higher_is_better else new - old


SAME_FOR_ALL_STRATEGIES: Final = ("shipped", "llvm", "control")
TIMES: Final = ("cached", "memory")
LAUNCH: Final = "launch_seconds"
MEASURED: Final = "measured_nanoseconds"
FINDINGS: Final = {kind: WORDS[Cause(kind)].label for kind in get_args(FindingKind)}
METRICS: Final[dict[str, Metric]] = {
    MEASURED: Metric("measured time"),
    "can_launch": Metric("kernels that can launch", higher_is_better=True),
    "waves": Metric("waves", higher_is_better=True),
    "vgpr_spills": Metric("VGPR spills"),
    "excess": Metric("VGPRs over budget"),
    "sgpr_spills": Metric("SGPR spills"),
    "scratch_bytes": Metric("scratch bytes"),
    "dynamic_stack": Metric("dynamic stacks"),
    LAUNCH: Metric("modelled launch time", is_time=True),
    **{kind: Metric(label) for kind, label in FINDINGS.items()},
    "cached": Metric("modelled clocks when cached", is_time=True),
    "memory": Metric("modelled clocks from memory", is_time=True),
    "vgpr": Metric("VGPRs"),
    "agpr": Metric("AGPRs"),
    "sgpr": Metric("SGPRs"),
    "lds_bytes": Metric("LDS bytes"),
    "cycles": Metric("estimated cycles"),
    "compile_seconds": Metric("compile seconds", noisy=True),
    "schedule_seconds": Metric("scheduling seconds", noisy=True),
}


def shared_basis(wanted: Basis, *rows: Row) -> Basis:
    """`wanted` if every row has those figures, else the estimates. Compiled code has one set."""
    if any(row.is_built for row in rows):
        return "shipped" if wanted == "shipped" else "llvm"
    return wanted if all(row.figures(wanted) for row in rows) else "estimate"


def measure(row: Row, basis: Basis) -> dict[str, float]:
    """The metrics that a row has on one basis."""
    if row.status == "failed":
        return {}
    figures = row.figures(basis)
    if figures is None and basis != "estimate":  # it stands against compiled code
        return {}
    values = _allocated_values(row, figures) if figures else _estimated_values(row)
    if time := time_of(row, basis):
        values |= {"cached": time.cached, "memory": time.memory}
    values[LAUNCH] = figures.launch.seconds if figures and figures.launch else None
    values[MEASURED] = row.measured.nanoseconds if row.measured else None
    order = measured_order(row, basis)
    values["cycles"] = order.cycles if order else None
    if basis in SAME_FOR_ALL_STRATEGIES:
        values["compile_seconds"] = row.timing.compile_seconds
    else:
        values["schedule_seconds"] = row.timing.schedule_seconds
    known = {name: value for name in METRICS if (value := values.get(name)) is not None}
    return {name: int(value) if isinstance(value, bool) else value for name, value in known.items()}


def time_of(row: Row, basis: Basis) -> Time | None:
    if figures := row.figures(basis):
        return figures.time
    return None if row.after and row.after.excess else row.estimated_time  # spills are a guess


def is_ours(row: Row, basis: Basis) -> bool:
    return basis in ("final", "estimate") or (basis == "shipped" and row.shipped is not None)


def measured_order(row: Row, basis: Basis) -> Estimate | None:
    if not is_ours(row, basis):
        return row.llvm_stages.scheduled if row.llvm_stages else None
    # A stored schedule need not be the one that this row's strategy finds.
    return row.after if basis != "shipped" or row.shipped == row.final else None


def _allocated_values(row: Row, figures: Allocated) -> dict[str, float | None]:
    values = asdict(figures) | {"waves": running_waves(row, figures)}
    if figures.lds_bytes is not None and row.occupancy:
        values["lds_bytes"] = figures.lds_bytes + row.occupancy.dynamic_lds_bytes
    return values


def _estimated_values(row: Row) -> dict[str, float | None]:
    if row.after is None or row.occupancy is None:
        return {}
    stack = row.stack or Stack(private_bytes=0, dynamic=False)
    of_kernels: dict[str, float | None] = {
        "can_launch": row.occupancy.can_launch,
        "sgpr_spills": row.after.sgpr_excess,
        "scratch_bytes": stack.private_bytes,
        "dynamic_stack": stack.dynamic,
    }
    return (of_kernels if row.kernel and row.has_stack_facts else {}) | {
        "waves": estimated_waves(row),
        "excess": row.after.excess,
        "vgpr": row.after.vgpr,
        "agpr": row.after.agpr,
        "sgpr": row.after.sgpr,
        "lds_bytes": row.occupancy.lds_bytes,
    }
