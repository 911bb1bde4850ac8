"""Finds the legality guards in the source, and gives the source without each of them.

A guard is a `raise`, a call that adds a dependence or runs a check, or one term of a condition
that leads to a cautious answer. They are found by shape, so a new guard joins the run unasked.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

# By file: the predicates that decide legality, each with its cautious answer.
CAUTIOUS: Final[dict[str, dict[str, bool | None]]] = {
    "dag/alias.py": {
        "may_overlap": True,
        **dict.fromkeys(["_apart", "_disjoint", "_same_origin", "_separate_objects"], False),
        **dict.fromkeys(["_distinct", "_excludes", "_unrelated"], False),
    },
    "dag/builder.py": {},
    "dag/mutations/markers.py": {},
    "dag/memory.py": {},
    "dag/physical.py": {},
    "dag/regions.py": {"_stays": True},
    "dag/values.py": {},
    "analysis/loops.py": {"leaves_loop": True},
    "sched/remat/selection.py": {"_is_candidate": False, "_can_move": False},
    "sched/remat/analysis.py": {
        "_find_inputs": None,
        "_escapes_loop": True,
        "_may_change_mode": True,
        **dict.fromkeys(["can_serve_all_uses", "_is_pure", "_is_ambient"], False),
        **dict.fromkeys(["_is_only_a_carry", "_is_stable", "_dominates", "_written_once"], False),
    },
    "dag/function_analysis.py": {},
    "target/lanes.py": {"is_lanewise_arithmetic": False, "reads_own_lane": False},
    "check/alias.py": {
        **dict.fromkeys(["proven_independent", "_clear_of_copy", "_ranges_miss"], False),
        **dict.fromkeys(["_by_address_space", "_by_offset", "_by_object"], False),
        **dict.fromkeys(["_by_scope", "_by_type"], False),
    },
    "check/control_flow.py": {"always_precedes": False, "may_leave_loop": True},
    "check/markers.py": {"_allows": False, "_allows_access": False},
    "check/memory.py": {},
    "check/opcodes.py": {
        "is_pinned": True,
        "sets_wave_mode": True,
        **dict.fromkeys(["is_arithmetic", "sees_only_active_threads", "takes_carry"], False),
    },
    "check/registers.py": {},
    "check/rematerialisation.py": dict.fromkeys(
        ["_is_unchanging", "_is_single_valued", "_is_same_code"], False
    ),
    "check/schedule.py": {},
}
# Terms that have the shape of a guard, and without which every schedule is still legal.
NOT_GUARDS: Final = {
    "one.noalias": "a shortcut: the loop below finds nothing either",
    "one is other": "a shortcut: a type is in its own ancestry",
    "remat.inputs(register) is None": "a shortcut: such a register gets no offer",
    "len(sites) > 0": "decides only whether a copy pays",
    "any((uses[0] <= self.hot <= uses[-1] for uses in sites))": "the same",
    "remat.defs.count(register) == 1": "decides only what counts as a move",
}
_GUARDING_CALL: Final = re.compile(
    r"edges\.add$|\.(precede|push)$|(^|\.)(_?check|_?require|_keep|add_)\w*$"
    r"|(^|\.)(_follow|_chain|_match_operands|_read|_rewritten\.add|loops\.append)$"
)
_CAUTIOUS_KIND: Final = re.compile(r"_(BARRIER|WRITES)")


class Mutant(NamedTuple):
    file: str  # within the core
    line: int
    removed: str
    source: str


def mutants(core: Path) -> Iterator[Mutant]:
    for file, predicates in CAUTIOUS.items():
        source = (core / file).read_text()
        functions = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)]
        if missing := predicates.keys() - {function.name for function in functions}:
            raise SystemExit(f"{file} has no {', '.join(missing)}")
        for function in functions:
            for node, replacement in _guards(function, predicates):
                removed = ast.unparse(node).partition("\n")[0]
                if removed not in NOT_GUARDS:
                    yield Mutant(file, node.lineno, removed, _replaced(source, node, replacement))


def _guards(
    function: ast.FunctionDef, predicates: dict[str, bool | None]
) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    """Each guard, and what takes its place."""
    decides = function.name in predicates
    cautious = predicates.get(function.name)
    for node in ast.walk(function):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if _GUARDING_CALL.search(ast.unparse(node.value.func)):
                yield node, "pass"
        elif isinstance(node, ast.If):
            outcome = node.body[-1]
            if _is_refusal(outcome) or (decides and _returns(outcome, cautious)):
                yield from _terms(node.test, False)
            elif decides and _returns(outcome, not cautious):
                yield from _terms(node.test, True)
        elif decides and cautious is not None and isinstance(node, ast.Return) and node.value:
            yield from _terms(node.value, not cautious)


def _is_refusal(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Return) and statement.value:
        return _CAUTIOUS_KIND.fullmatch(ast.unparse(statement.value)) is not None
    return isinstance(statement, ast.Raise)


def _returns(statement: ast.stmt, answer: bool | None) -> bool:
    value = statement.value if isinstance(statement, ast.Return) else None
    return isinstance(value, ast.Constant) and value.value is answer


def _terms(condition: ast.expr, lenient: bool) -> Iterator[tuple[ast.expr, str]]:
    """The smallest changes that each push the condition towards `lenient`."""
    if isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        yield from _terms(condition.operand, not lenient)
    elif isinstance(condition, ast.BoolOp):
        if isinstance(condition.op, ast.And) == lenient:
            for term in condition.values:
                yield from _terms(term, lenient)
        else:  # any one term decides it, so plain terms make one guard together
            yield condition, str(lenient)
            for term in condition.values:
                if isinstance(term, ast.BoolOp):
                    yield from _terms(term, lenient)
    elif not isinstance(condition, ast.Constant) and not _only_narrows_a_type(condition):
        yield condition, str(lenient)


def _only_narrows_a_type(condition: ast.expr) -> bool:
    """Whether it is a test for None.

    Without one the code would merely crash, which proves nothing.
    """
    return re.fullmatch(r"[\w.]+ is (not )?None", ast.unparse(condition)) is not None


def _replaced(source: str, node: ast.stmt | ast.expr, replacement: str) -> str:
    assert node.end_lineno is not None
    lines = source.splitlines(keepends=True)
    head = "".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    tail = lines[node.end_lineno - 1][node.end_col_offset :] + "".join(lines[node.end_lineno :])
    return head + replacement + tail
