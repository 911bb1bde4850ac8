"""Symbolic values. Each is stored once, so two are the same term if their numbers are equal.

A term stands for one value in each lane. It is a constant, a name, a head applied to two operands,
or a choice between two terms by a test. Choices form ordered decision diagrams: on any path through
them older tests come first, and no choice has equal arms. A condition is a diagram whose leaves are
`FALSE` and `TRUE`. So equal Boolean functions are one term, however a compiler has spelt them.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from scheduler_core.final_code.proof.triples import BITS, MISSING, Triples

Term = i64

WORD: Final = 0xFFFFFFFF
FALSE: Final = 0  # also the constant 0
TRUE: Final = 1  # also the word with every bit set

# What is known of a term.
CONSTANT: Final = 1
UNIFORM: Final = 2  # all lanes have the same value
JOINED: Final = 4  # it is made of two halves, or chooses among such terms
MASK: Final = 8  # it is a word of a lane mask, or chooses among such terms

_NO_TEST: Final = 1 << BITS
_DEEPEST: Final = 120  # choices on one path, which keeps recursion shallow


class Unproved(Exception):
    """The proof has failed. The message says where; the two codes may still be equal."""


@final
class Terms:
    """Raises Unproved once it has done `effort` steps of work."""

    def __init__(self, effort: i64) -> None:
        self.flags = vec[i64]()
        self.test = vec[i64]()  # of a choice; for any other term, more than every term
        self.head = vec[i64]()  # of an application; -1 for any other term
        self.left = vec[i64]()  # an operand, the arm where the test fails, or a constant's value
        self.right = vec[i64]()
        self._depth = vec[i64]()
        self._effort = effort
        self._constants: dict[int, int] = {}
        self._names: dict[str, int] = {}
        self._applications = Triples()
        self._choices = Triples()
        self._chosen = Triples()
        self._restricted = Triples()
        self.constant(0)
        self.constant(WORD)

    def count(self) -> i64:
        return len(self.flags)

    def spend(self, steps: i64) -> None:
        self._effort -= steps
        if self._effort < 0:
            raise Unproved("the proof would take too long")

    def is_constant(self, term: Term) -> bool:
        return self.flags[term] & CONSTANT != 0

    def is_choice(self, term: Term) -> bool:
        return self.test[term] != _NO_TEST

    def constant(self, value: i64) -> Term:
        found = self._constants.get(value)
        if found is None:
            found = self._constants[value] = self._add(CONSTANT | UNIFORM, -1, value, 0)
        return found

    def name(self, text: str, flags: i64 = UNIFORM) -> Term:
        """An unknown value, or an operation. One that is not uniform makes no uniform result."""
        found = self._names.get(text)
        if found is None:
            found = self._names[text] = self.fresh(flags)
        return found

    def fresh(self, flags: i64) -> Term:
        """An unknown value that equals no other term."""
        return self._add(flags, -1, 0, 0)

    def apply(self, head: Term, left: Term, right: Term = FALSE, flags: i64 = 0) -> Term:
        """`flags` are what holds of the result whatever its operands are."""
        found = self._applications.get(head, left, right)
        if found == MISSING:
            flags |= self.flags[head] & self.flags[left] & self.flags[right] & UNIFORM
            found = self._add(flags, head, left, right)
            self._applications.put(head, left, right, found)
        return found

    def apply_to_all(self, head: Term, operands: vec[i64]) -> Term:
        count = len(operands)
        for at in range(0, count, 2):
            head = self.apply(head, operands[at], operands[at + 1] if at + 1 < count else FALSE)
        return head

    def holds(self, test: Term) -> Term:
        """The condition that a term is true, of which nothing else is known."""
        return self._choice(test, FALSE, TRUE)

    def negation(self, condition: Term) -> Term:
        return self.choose(condition, FALSE, TRUE)

    def both(self, one: Term, other: Term) -> Term:
        return self.choose(one, other, FALSE)

    def either(self, one: Term, other: Term) -> Term:
        return self.choose(one, TRUE, other)

    def choose(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        if condition == TRUE or if_true == if_false:
            return if_true
        if condition == FALSE:
            return if_false
        top = min(self.test[condition], min(self.test[if_true], self.test[if_false]))
        if self.left[condition] == FALSE and self.right[condition] == TRUE:  # noqa: SIM102
            if top == self.test[condition]:
                return self._choice(top, self._low(if_false, top), self._high(if_true, top))
        found = self._chosen.get(condition, if_true, if_false)
        if found == MISSING:
            self.spend(1)
            low = self.choose(
                self._low(condition, top), self._low(if_true, top), self._low(if_false, top)
            )
            high = self.choose(
                self._high(condition, top), self._high(if_true, top), self._high(if_false, top)
            )
            found = self._choice(top, low, high)
            self._chosen.put(condition, if_true, if_false, found)
        return found

    def restrict(self, term: Term, care: Term) -> Term:
        """A term that equals this one wherever `care` holds.

        Two terms that agree there give the same result: this is Coudert and Madre's `constrain`.
        It is how a stale value in a lane that is switched off drops out.
        """
        if care == TRUE or self.test[term] == _NO_TEST:
            return term
        if care == FALSE:
            return FALSE
        top = min(self.test[term], self.test[care])
        low_care, high_care = self._low(care, top), self._high(care, top)
        if low_care == FALSE:
            return self.restrict(self._high(term, top), high_care)
        if high_care == FALSE:
            return self.restrict(self._low(term, top), low_care)
        found = self._restricted.get(term, care, 0)
        if found == MISSING:
            self.spend(1)
            low = self.restrict(self._low(term, top), low_care)
            high = self.restrict(self._high(term, top), high_care)
            found = self._choice(top, low, high)
            self._restricted.put(term, care, 0, found)
        return found

    def _low(self, term: Term, test: Term) -> Term:
        return self.left[term] if self.test[term] == test else term

    def _high(self, term: Term, test: Term) -> Term:
        return self.right[term] if self.test[term] == test else term

    def _choice(self, test: Term, low: Term, high: Term) -> Term:
        if low == high:
            return low
        found = self._choices.get(test, low, high)
        if found != MISSING:
            return found
        flags = self.flags[test] & self.flags[low] & self.flags[high] & UNIFORM
        term = self._add(
            flags | (self.flags[low] | self.flags[high]) & (JOINED | MASK), -1, low, high
        )
        self.test[term] = test
        self._depth[term] = 1 + max(self._depth[low], self._depth[high])
        if self._depth[term] > _DEEPEST:
            raise Unproved("a value depends on too many branches")
        self._choices.put(test, low, high, term)
        return term

    def _add(self, flags: i64, head: Term, left: i64, right: Term) -> Term:
        term = len(self.flags)
        if term == _NO_TEST:
            raise Unproved("the kernel is too large for the proof")
        self.flags = append(self.flags, flags)
        self.test = append(self.test, _NO_TEST)
        self.head = append(self.head, head)
        self.left = append(self.left, left)
        self.right = append(self.right, right)
        self._depth = append(self._depth, 0)
        return term
