"""The lines that give a function's waves and registers."""

from collections.abc import Iterator, Sequence

from scheduler_core.model.objective import launched_waves
from scheduler_core.results import Allocated, Estimate
from scheduler_core.target.limits import FunctionLimits
from submit.explain.calculator import span
from submit.explain.facts import FunctionFacts
from submit.explain.sentences import count


def wave_lines(facts: FunctionFacts) -> Iterator[str]:
    limits, row, record = facts.limits, facts.row, facts.summary.occupancy
    requested = span(limits.requested_waves) if limits.requested_waves else "none"
    achieved = f"about {facts.waves}, estimated before register allocation"
    if row.llvm and row.llvm.waves:
        control = row.control if row.route == "mir" else None
        others = (("control", control), (row.strategy, row.final))
        beside = ", ".join(f"{name} {launched_waves(row, each)}" for name, each in others if each)
        achieved = f"{facts.waves} in LLVM's own compile{'; ' * bool(beside)}{beside}"
    yield from aligned(
        ("requested", requested + (", ignored" if limits.waves_ignored else "")),
        ("effective", span((limits.min_waves, limits.max_waves))),
        ("range", size_range(limits)),
        ("achieved", achieved),
        ("record", f"{limits.cap} at the start{_hints(facts)}"),
        *(("", f"{change.waves}: {change.reason}") for change in record.history),
    )


def size_range(limits: FunctionLimits) -> str:
    sizes = f"work-groups of {span(limits.launch_sizes)} and {limits.lds_bytes:,} bytes of LDS"
    return f"{span(limits.range)}, for {sizes}"


def _hints(facts: FunctionFacts) -> str:
    hints, record = facts.row.hints, facts.summary.occupancy
    if hints is None or record.min_allowed >= facts.limits.cap:
        return ""
    kind = "memory-bound" if hints.memory_bound else "wave-limited"
    return f"; it is {kind}, so latency may be bought down to {record.min_allowed}"


def register_lines(facts: FunctionFacts) -> Iterator[str]:
    limits, row, stages = facts.limits, facts.row, facts.row.llvm_stages
    rows = [("budget", f"{limits.vgpr_budget} vector registers, set by {limits.budget_source()}")]
    if split := limits.split_source():
        shares = f"{limits.arch_vgpr_budget} VGPRs and {limits.agpr_budget} AGPRs"
        rows.append(("", f"at most {shares}, by {split}"))
    measures: Sequence[tuple[str, Estimate | Allocated | None]] = [
        ("unscheduled", row.before),
        ("LLVM scheduled", stages.scheduled if stages else None),
        ("with clauses", stages.clauses if stages else None),
        ("LLVM allocated", row.llvm),
        ("ours scheduled", row.after),
        ("ours allocated", row.final),
    ]
    yield from aligned(*rows, *((label, counts(each)) for label, each in measures if each))


def counts(figures: Estimate | Allocated) -> str:
    counts = {"VGPR": figures.vgpr, "AGPR": figures.agpr, "SGPR": figures.sgpr}
    if isinstance(figures, Allocated):
        counts |= {"spilled VGPR": figures.vgpr_spills, "spilled SGPR": figures.sgpr_spills}
        counts |= {"scratch byte": figures.scratch_bytes}
    text = ", ".join(count(number, noun) for noun, number in counts.items() if number) or "none"
    if isinstance(figures, Allocated):
        return f"{text}, and a dynamic stack" if figures.dynamic_stack else text
    return f"{text}; about {figures.cycles:,} cycles"


def aligned(*rows: tuple[str, str]) -> Iterator[str]:
    width = max(len(label) for label, _ in rows)
    return (f"{label:{width}}  {text}" for label, text in rows)
