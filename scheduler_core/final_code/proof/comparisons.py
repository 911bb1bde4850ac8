"""Comparisons as conditions. A compiler may swap their operands or negate them."""

import re
from functools import cache
from typing import Final, final

from scheduler_core.final_code.proof.terms import FALSE, TRUE, Term, Terms
from scheduler_core.final_code.proof.wave import Wave

_COMPARISON: Final = re.compile(r"[sv]_cmp[xk]?_([a-z]+)_([iuf])(16|32|64)")
# Each relation as one of a few, with `~` for its negation and `'` for swapped operands.
_OF_INTEGERS: Final = {
    **{"eq": "eq", "ne": "~eq", "lg": "~eq"},
    **{"lt": "lt", "gt": "lt'", "ge": "~lt", "le": "~lt'"},
}
_OF_FLOATS: Final = {
    **{"eq": "eq", "neq": "~eq", "lg": "lg", "nlg": "~lg", "o": "o", "u": "~o"},
    **{"lt": "lt", "nlt": "~lt", "gt": "lt'", "ngt": "~lt'"},
    **{"le": "le", "nle": "~le", "ge": "le'", "nge": "~le'"},
}


@final
class Relation:
    def __init__(self, relation: str, kind: str, bits: str) -> None:
        form = (_OF_FLOATS if kind == "f" else _OF_INTEGERS).get(relation, relation)
        name = form.strip("~'")
        self.is_negated = form.startswith("~")
        self.is_swapped = form.endswith("'")
        self.is_symmetric = name in ("eq", "lg", "o")
        self.is_equality = name == "eq" and kind != "f"
        self.reads_mode = kind == "f" and name != "class"
        self.name = f"{name} {'' if self.is_equality else kind}{bits}"


@cache
def relation_of(mnemonic: str) -> Relation | None:
    found = _COMPARISON.fullmatch(mnemonic)
    return Relation(found[1], found[2], found[3]) if found else None


def compare(wave: Wave, relation: Relation, one: Term, other: Term) -> Term:
    terms = wave.terms
    if relation.is_swapped or (relation.is_symmetric and one < other):
        one, other = other, one
    result: Term = -1
    if relation.is_equality and terms.is_constant(other):
        result = _equals_constant(terms, one, other)
    elif relation.is_equality and terms.is_constant(one):
        result = _equals_constant(terms, other, one)
    if result < 0:
        head = terms.name(relation.name)
        test = terms.apply(wave.under_mode(head) if relation.reads_mode else head, one, other)
        result = terms.holds(test)
    return terms.negation(result) if relation.is_negated else result


def _equals_constant(terms: Terms, term: Term, constant: Term) -> Term:
    """-1 unless the term is a choice among constants, as when a mask was turned into 0 and 1."""
    terms.spend(1)
    if terms.is_constant(term):
        return TRUE if term == constant else FALSE
    low = _equals_constant(terms, terms.left[term], constant) if terms.is_choice(term) else -1
    high = _equals_constant(terms, terms.right[term], constant) if low >= 0 else -1
    return terms.choose(terms.holds(terms.test[term]), high, low) if high >= 0 else -1
