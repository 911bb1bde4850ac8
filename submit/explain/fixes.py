"""Words the variants that help as changes that a user can make."""

from msgspec import Struct

from scheduler_core.results import Allocated
from scheduler_core.target.attributes import WORKGROUP_SIZE
from submit.explain.facts import FunctionFacts
from worker.variants import Variant, spelling


class Fix(Struct, frozen=True, kw_only=True):
    change: str
    waves: int | None
    figures: Allocated
    condition: str | None = None  # what the user must be sure of before making the change


def fixes_of(facts: FunctionFacts) -> list[Fix]:
    """The best first."""
    return [
        Fix(
            change=describe_variant(each.variant, facts),
            waves=each.waves,
            figures=each.figures,
            condition=_condition(each.variant),
        )
        for each in facts.diagnosis.helpful
    ]


def describe_variant(variant: Variant, facts: FunctionFacts) -> str:
    is_tritons = facts.is_tritons
    if variant.kind == "order":
        output = "--emit-asm DIR" if facts.row.route == "mir" else "--emit-schedules FILE"
        return f"use our schedule: gcnsched submit --strategy {variant.name} {output}"
    if variant.kind == "flag":
        return f"pass {variant.name}" if is_tritons else f"compile with -mllvm {variant.name}"
    if variant.value is not None:
        return f"{'pass' if is_tritons else 'set'} {spelling(variant, is_tritons=is_tritons)}"
    present = Variant("attribute", variant.name, facts.limits.attributes[variant.name])
    return f"{'drop' if is_tritons else 'remove'} {spelling(present, is_tritons=is_tritons)}"


def _condition(variant: Variant) -> str | None:
    if variant.name != WORKGROUP_SIZE or variant.value is None:
        return None
    bound = variant.value.partition(",")[2]
    return f"if no launch exceeds {bound} work-items (__launch_bounds__({bound}))"
