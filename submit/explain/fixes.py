"""Words the variants that help as changes that a user can make."""

from msgspec import Struct

from scheduler_core.analysis.findings import Place
from scheduler_core.results import Allocated
from scheduler_core.rivals import is_better
from scheduler_core.target.attributes import NUM_VGPR, WAVES_PER_EU, WORKGROUP_SIZE
from scheduler_core.versions import Versions
from submit.explain.facts import FunctionFacts
from worker.variants import Variant, restricted_pointers, spelling


class Fix(Struct, frozen=True, kw_only=True):
    change: str
    waves: int | None
    figures: Allocated
    condition: str | None = None  # what the user must know, or be sure of, before making the change
    place: Place | None = None  # the line to edit


def fixes_of(facts: FunctionFacts) -> list[Fix]:
    """The best first. Our order is none where a stored schedule already gives as much."""
    stored = Versions(facts.row).stored
    return [
        Fix(
            change=describe_variant(each.variant, facts),
            waves=each.waves,
            figures=each.figures,
            condition=_condition(each.variant, facts),
            place=facts.diagnosis.definition if _edits_the_signature(each.variant) else None,
        )
        for each in facts.diagnosis.helpful
        if each.variant.kind != "order"
        or not stored
        or is_better(facts.row, stored.figures, each.figures)
    ]


def describe_variant(variant: Variant, facts: FunctionFacts) -> str:
    is_tritons = facts.is_tritons
    if variant.kind == "order":
        output = "--emit-asm DIR" if facts.row.route == "mir" else "--emit-schedules FILE"
        return f"use our schedule: gcnsched submit --strategy {variant.name} {output}"
    if variant.kind == "flag":
        return f"pass {variant.name}" if is_tritons else f"compile with -mllvm {variant.name}"
    if variant.kind == "restrict":
        numbers = [str(at + 1) for at in restricted_pointers(variant)]
        return f"add __restrict__ to argument{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
    if variant.value is not None:
        return f"{'pass' if is_tritons else 'set'} {spelling(variant, is_tritons=is_tritons)}"
    present = Variant("attribute", variant.name, facts.limits.attributes[variant.name])
    return f"{'drop' if is_tritons else 'remove'} {spelling(present, is_tritons=is_tritons)}"


def _edits_the_signature(variant: Variant) -> bool:
    return variant.kind == "restrict" or variant.name in (WORKGROUP_SIZE, WAVES_PER_EU, NUM_VGPR)


def _condition(variant: Variant, facts: FunctionFacts) -> str | None:
    if variant.kind == "order" and facts.row.route != "mir" and facts.row.kernel:
        return "which also tries settings, and so may gain more"
    if variant.kind == "restrict":
        return "if memory that is written is reached through one pointer only, and not also by name"
    if variant.name != WORKGROUP_SIZE or variant.value is None:
        return None
    bound, known = variant.value.partition(",")[2], facts.diagnosis.largest_group
    condition = f"if no launch exceeds {bound} work-items (__launch_bounds__({bound}))"
    source = "recorded" if facts.row.recorded else "given"
    return f"{condition}; the largest {source} group has {known}" if known else condition
