"""Tries each variant of a function for `explain`, and keeps those that help."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from scheduler_core.analysis.findings import Place
from scheduler_core.analysis.places import place_at
from scheduler_core.model.objective import Cost, allocated_cost, launched_waves
from scheduler_core.results import Allocated, Row
from scheduler_core.rivals import is_better
from scheduler_core.target.attributes import NUM_VGPR, WAVES_PER_EU, WORKGROUP_SIZE
from scheduler_core.target.module_target import Launch
from scheduler_core.text import readable
from scheduler_core.versions import Versions
from worker.diagnosis import Diagnosis, FailedVariant, HelpfulVariant
from worker.errors import LlvmError
from worker.stages.restrict import pointers_to_restrict
from worker.stages.schedule import ScheduledShard
from worker.stages.trials import Trial, Trials
from worker.variants import (
    EXACT_TRACKERS,
    Variant,
    attribute_variants,
    restriction,
    triton_attribute_variants,
)

_SUBPROGRAM: Final = re.compile(r"!dbg (![0-9]+)")


def with_fixes(
    diagnosis: Diagnosis, scheduled: ScheduledShard, row: Row, best: Row | None, trials: Trials
) -> Diagnosis:
    """Tries every variant. A kernel's must be faster; any other function goes by its registers."""
    own, limits = diagnosis.compiled or Allocated(), scheduled.limits[row.name]
    waves = launched_waves(row, own) or limits.cap
    is_limited = own.vgpr_spills or waves < limits.cap or limits.cap < limits.range[1]
    if not (own.time or is_limited):
        return diagnosis
    variants = list(_variants(scheduled, row, own, waves, trials))
    helpful, failed, compiled = [], [], set()
    best_with_bound = own
    for variant in variants:
        optimises = _acts_on_the_optimiser(variant, scheduled, trials)
        outcome = trials.run({row.name: variant}, optimises=optimises)
        if isinstance(outcome, LlvmError):
            if not outcome.recurs:  # otherwise this LLVM lacks the flag, or crashes with it
                failed.append(FailedVariant(variant=variant, cause=outcome.cause))
            continue
        trial = outcome.get(row.name)
        if trial is None or trial.figures.vgpr is None:
            continue
        compiled.add(variant)
        # A tighter launch bound asks more of the user, so it must beat the looser ones too.
        is_bound = variant.name == WORKGROUP_SIZE
        wins = is_better(row, best_with_bound if is_bound else own, trial.figures)
        wins = wins and not (optimises and _owes_its_gain_to_the_optimiser(row, trial, trials))
        if wins and trial.is_safe:
            best_with_bound = trial.figures if is_bound else best_with_bound
            reached = launched_waves(row, trial.figures)
            helpful.append(HelpfulVariant(variant=variant, figures=trial.figures, waves=reached))
    if best and (ours := _our_best_order(best, own)):
        helpful.append(ours)
    attributes = {each.name for each in compiled if each.kind == "attribute"}
    helpful.sort(key=lambda each: _cost(row, each.figures))
    return replace(
        diagnosis,
        variants_tried=len(variants) + (best is not None),
        helpful=tuple(helpful),
        largest_group=_largest_group(scheduled, row.name) or None,
        definition=_definition(scheduled, row.name),
        failed=tuple(failed),
        futile_attributes=tuple(sorted(attributes - {each.variant.name for each in helpful})),
        refusal=_refusal_of(best, own) if best else None,
    )


def _acts_on_the_optimiser(variant: Variant, scheduled: ScheduledShard, trials: Trials) -> bool:
    """Whether the edit would change the IR, if the user made it in the source.

    The optimiser keeps as many private arrays in registers as the attributes leave room for.
    """
    if variant.kind == "attribute" and variant.name in (WORKGROUP_SIZE, WAVES_PER_EU, NUM_VGPR):
        shard = scheduled.shard
        return " = alloca " in shard.text and not shard.is_tritons and trials.can_optimise
    return variant.kind == "restrict"


def _owes_its_gain_to_the_optimiser(row: Row, trial: Trial, trials: Trials) -> bool:
    """Whether a second run of the optimiser gains as much without the edit."""
    control = trials.run({row.name: restriction(())}, optimises=True)
    return isinstance(control, LlvmError) or not is_better(
        row, control[row.name].figures, trial.figures
    )


def _known_launches(scheduled: ScheduledShard, name: str) -> list[Launch]:
    if recorded := scheduled.shard.recorded.get(name):
        return [launch for _, launch in recorded.launches]
    return [scheduled.clocks.launches.get(name, Launch())]


def _largest_group(scheduled: ScheduledShard, name: str) -> int:
    return max((each.workgroup_size or 0 for each in _known_launches(scheduled, name)), default=0)


def _variants(
    scheduled: ScheduledShard, row: Row, own: Allocated, waves: int, trials: Trials
) -> Iterator[Variant]:
    shard, limits = scheduled.shard, scheduled.limits[row.name]
    helpful_waves = max(own.helpful_waves, waves + 1)
    # In MIR, instruction selection has already acted on the attributes.
    if shard.kind == "ir" and shard.is_tritons:
        yield from triton_attribute_variants(limits, waves, helpful_waves)
    elif shard.kind == "ir":
        may_need_agprs = row.calls or bool(row.before and row.before.agpr)
        spills = bool(own.vgpr_spills)
        yield from attribute_variants(
            limits,
            waves,
            helpful_waves,
            largest_group=_largest_group(scheduled, row.name),
            spills=spills,
            may_need_agprs=may_need_agprs,
        )
        kernel = scheduled.scheduler.ir.function(row.name) if own.time else None
        if pointers := kernel and pointers_to_restrict(
            kernel, _known_launches(scheduled, row.name)
        ):
            yield restriction(pointers)
    # A Triton author cannot pass llc's flags, so those are no fix for a kernel of Triton's.
    if shard.triton or not shard.is_tritons:
        yield from trials.strategy_flags("explain")
    if not (shard.triton or shard.is_tritons):
        yield EXACT_TRACKERS


def _definition(scheduled: ScheduledShard, name: str) -> Place | None:
    module = scheduled.scheduler.ir
    function = module.function(name)
    reference = _SUBPROGRAM.search(function.header) if function else None
    if reference is None:
        return None
    line = module.metadata.fields(reference[1]).get("line", "0")
    return place_at(module.metadata, f"!DILocation(line: {line}, scope: {reference[1]})")


def _our_best_order(best: Row, own: Allocated) -> HelpfulVariant | None:
    """The search has already compiled, checked and timed it."""
    ours, control = Versions(best).ours, Versions(best).control
    if ours is None or not ours.may_ship:
        return None
    # Without a time to go by, a gain that the round trip through MIR gives too is not ours.
    rivals = [own] if own.time or control is None else [own, control.figures]
    if not all(is_better(best, rival, ours.figures) for rival in rivals):
        return None
    order = Variant("order", best.strategy)
    return HelpfulVariant(variant=order, figures=ours.figures, waves=ours.launched_waves)


def _refusal_of(best: Row, own: Allocated) -> str | None:
    ours, refused = Versions(best).ours, Versions(best).withheld_for("final-check")
    return (
        readable(refused.detail)
        if ours and refused and is_better(best, own, ours.figures)
        else None
    )


def _cost(row: Row, figures: Allocated) -> tuple[float, Cost]:
    return figures.launch_seconds or 0, allocated_cost(row, figures)
