"""The few laws of arithmetic that the proof knows. Every other operation is only a name.

They are those that a compiler uses after scheduling, those that keep a stale half of a register out
of a result, and those by which two versions of LLVM put an address's constant in different places.
Floating-point operations are never reassociated or fused.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.proof.possible_bits import PossibleBits
from scheduler_core.final_code.proof.terms import FALSE, JOINED, TRUE, WORD, Term, Terms

AND: Final = 0
OR: Final = 1
XOR: Final = 2


@final
class Words:
    """A word has two halves, and a half two bytes. `width` is that of the smaller part."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._bits = PossibleBits(terms)
        self._bitwise = [terms.name("and"), terms.name("or"), terms.name("xor")]
        self._joins = [terms.name("join bytes"), terms.name("join halves")]
        self._parts = [terms.name("byte"), terms.name("half")]
        self._add = terms.name("add")
        self._add_constant = terms.name("add constant")
        self._select = terms.name("select")
        self._shift_left = terms.name("shift left")
        self._shift_right = terms.name("shift right")
        self._parts_of_choices: dict[int, int] = {}

    def part(self, term: Term, width: i64, index: i64) -> Term:
        """The low part for an `index` of 0, or the high part for 1."""
        terms = self.terms
        if terms.is_constant(term):
            return terms.constant(terms.left[term] >> width * index & (1 << width) - 1)
        if terms.head[term] == self._joins[width >> 4]:
            return terms.right[term] if index else terms.left[term]
        if not terms.is_choice(term):
            part = terms.apply(self._parts[width >> 4], term, TRUE if index else FALSE)
            return self._bits.note(part, self._bits.of(term) >> width * index & (1 << width) - 1)
        key = term << 5 | width | index
        found = self._parts_of_choices.get(key)
        if found is None:
            low, high = (
                self.part(terms.left[term], width, index),
                self.part(terms.right[term], width, index),
            )
            found = terms.choose(terms.holds(terms.test[term]), high, low)
            self._parts_of_choices[key] = found
        return found

    def join(self, width: i64, low: Term, high: Term) -> Term:
        terms, part = self.terms, self._parts[width >> 4]
        if terms.is_constant(low) and terms.is_constant(high):
            return terms.constant(terms.left[low] | terms.left[high] << width)
        is_whole = terms.head[low] == part and terms.head[high] == part
        if (
            is_whole
            and terms.left[low] == terms.left[high]
            and terms.right[low] < terms.right[high]
        ):
            return terms.left[low]
        mask = (1 << width) - 1
        bits = self._bits.of(low) & mask | (self._bits.of(high) & mask) << width
        return self._bits.note(terms.apply(self._joins[width >> 4], low, high, JOINED), bits)

    def byte(self, word: Term, index: i64) -> Term:
        """Zero for an index outside the word."""
        if index < 0 or index > 3:
            return FALSE
        return self.part(self.part(word, 16, index >> 1), 8, index & 1)

    def from_bytes(self, first: Term, second: Term, third: Term, fourth: Term) -> Term:
        return self.join(16, self.join(8, first, second), self.join(8, third, fourth))

    def with_half(self, word: Term, index: i64, half: Term) -> Term:
        other = self.part(word, 16, 1 - index)
        return self.join(16, other, half) if index else self.join(16, half, other)

    def bitwise(self, operation: i64, one: Term, other: Term, size: i64 = 32) -> Term:
        terms = self.terms
        if terms.is_constant(one):
            one, other = other, one
        if terms.is_constant(other):
            value = terms.left[other]
            if terms.is_constant(one):
                return terms.constant(_folded(operation, terms.left[one], value))
            if value == 0:
                return FALSE if operation == AND else one
            if value == (1 << size) - 1 and operation != XOR:
                return one if operation == AND else other
        if size > 8 and (terms.flags[one] | terms.flags[other]) & JOINED:
            width = size >> 1
            low = self.bitwise(
                operation, self.part(one, width, 0), self.part(other, width, 0), width
            )
            high = self.bitwise(
                operation, self.part(one, width, 1), self.part(other, width, 1), width
            )
            return self.join(width, low, high)
        bits, others = self._bits.of(one), self._bits.of(other)
        if operation != AND and size == 32 and terms.is_constant(other) and bits & others == 0:
            return self.add(one, other)
        result = self.commuting(self._bitwise[operation], one, other)
        return self._bits.note(result, bits & others if operation == AND else bits | others)

    def inverse(self, word: Term) -> Term:
        return self.bitwise(XOR, word, TRUE)

    def reversed(self, word: Term) -> Term:
        """Compilers spell some constants so, since that needs no literal."""
        if self.terms.is_constant(word):
            return self.terms.constant(int(f"{self.terms.left[word]:032b}"[::-1], 2))
        return self.terms.apply(self.terms.name("reversed"), word)

    def add(self, one: Term, other: Term) -> Term:
        """A sum has at most one constant, which is added last."""
        constant = self._constant_in(one) + self._constant_in(other) & WORD
        rest = self._sum(self._without_constant(one), self._without_constant(other))
        return self._sum(rest, self.terms.constant(constant))

    def shift(self, word: Term, amount: Term, is_left: bool) -> Term:
        terms, head = self.terms, self._shift_left if is_left else self._shift_right
        if not terms.is_constant(amount):
            return terms.apply(head, word, amount)
        places = terms.left[amount] & 31
        bits = self._bits.of(word) << places & WORD if is_left else self._bits.of(word) >> places
        if terms.is_constant(word):
            return terms.constant(bits)
        if places == 16:  # the other half may be stale in one code only
            half = self.part(word, 16, 0 if is_left else 1)
            return self.join(16, FALSE, half) if is_left else self.join(16, half, FALSE)
        if places & 7 == 0 and terms.flags[word] & JOINED:
            start = -(places >> 3) if is_left else places >> 3
            return self.from_bytes(
                self.byte(word, start),
                self.byte(word, start + 1),
                self.byte(word, start + 2),
                self.byte(word, start + 3),
            )
        if is_left and (constant := self._constant_in(word)):
            rest = self.shift(self._without_constant(word), amount, True)
            return self.add(rest, terms.constant(constant << places & WORD))
        return self._bits.note(terms.apply(head, word, amount), bits)

    def select(self, condition: Term, if_true: Term, if_false: Term, size: i64 = 32) -> Term:
        """Only a choice between constants joins the diagrams, which would else grow too large."""
        terms = self.terms
        is_settled = condition in (TRUE, FALSE) or if_true == if_false
        if is_settled or (terms.is_constant(if_true) and terms.is_constant(if_false)):
            return terms.choose(condition, if_true, if_false)
        if size == 32 and (terms.flags[if_true] | terms.flags[if_false]) & JOINED:
            low = self.select(condition, self.part(if_true, 16, 0), self.part(if_false, 16, 0), 16)
            high = self.select(condition, self.part(if_true, 16, 1), self.part(if_false, 16, 1), 16)
            return self.join(16, low, high)
        leaf = condition
        while terms.is_choice(leaf):
            leaf = terms.left[leaf]
        if leaf == TRUE:  # of a condition and its negation, always the same one is used
            condition, if_true, if_false = terms.negation(condition), if_false, if_true
        return terms.apply(terms.apply(self._select, condition), if_true, if_false)

    def commuting(self, head: Term, one: Term, other: Term) -> Term:
        return self.terms.apply(head, min(one, other), max(one, other))

    def _sum(self, one: Term, other: Term) -> Term:
        """Only `other` may be a constant, unless `one` is 0."""
        if one == FALSE or other == FALSE:
            return max(one, other)
        if self.terms.is_constant(other):
            result = self.terms.apply(self._add_constant, one, other)
        else:
            result = self.commuting(self._add, one, other)
        return self._bits.note(result, self._bits.of_sum(one, other))

    def _constant_in(self, term: Term) -> i64:
        terms = self.terms
        constant = terms.right[term] if terms.head[term] == self._add_constant else term
        return terms.left[constant] if terms.is_constant(constant) else 0

    def _without_constant(self, term: Term) -> Term:
        if self.terms.head[term] == self._add_constant:
            return self.terms.left[term]
        return FALSE if self.terms.is_constant(term) else term


def _folded(operation: i64, one: i64, other: i64) -> i64:
    if operation == AND:
        return one & other
    return one | other if operation == OR else one ^ other
