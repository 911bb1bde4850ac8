"""Which bits of a term can be set. Where two terms have none in common, their sum is their `or`."""

from typing import final

from mypy_extensions import i64

from scheduler_core.final_code.proof.terms import WORD, Term, Terms


@final
class PossibleBits:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._noted: dict[int, int] = {}

    def of(self, term: Term) -> i64:
        if self._terms.is_constant(term):
            return self._terms.left[term]
        return self._noted.get(term, WORD)

    def note(self, term: Term, bits: i64) -> Term:
        """Returns the term, of which no other bits can be set."""
        if bits != WORD:
            self._noted[term] = bits
        return term

    def of_sum(self, one: Term, other: Term) -> i64:
        bits, others = self.of(one), self.of(other)
        either = bits | others
        if bits & others == 0:
            return either
        # A carry may reach any bit from the lowest of either up to the top of the largest sum.
        top: i64 = int(bits + others).bit_length()
        return (1 << top) - (either & -either) & WORD
