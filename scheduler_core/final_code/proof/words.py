"""The few laws of arithmetic that the proof knows. Every other operation is only a name.

They are those that a compiler uses after scheduling, and those that keep a stale half of a register
out of a result. Floating-point operations are never reassociated or fused.
"""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.final_code.proof.terms import FALSE, JOINED, TRUE, WORD, Term, Terms

AND: Final = 0
OR: Final = 1
XOR: Final = 2


@final
class Words:
    """A word has two halves, and a half two bytes. `width` is that of the smaller part."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._bitwise = [terms.name("and"), terms.name("or"), terms.name("xor")]
        self._joins = [terms.name("join bytes"), terms.name("join halves")]
        self._parts = [terms.name("byte"), terms.name("half")]
        self._add = terms.name("add")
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
            return terms.apply(self._parts[width >> 4], term, TRUE if index else FALSE)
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
        return terms.apply(self._joins[width >> 4], low, high, JOINED)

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
        return self.commuting(self._bitwise[operation], one, other)

    def inverse(self, word: Term) -> Term:
        return self.bitwise(XOR, word, TRUE)

    def reversed(self, word: Term) -> Term:
        """Compilers spell some constants so, since that needs no literal."""
        if self.terms.is_constant(word):
            return self.terms.constant(int(f"{self.terms.left[word]:032b}"[::-1], 2))
        return self.terms.apply(self.terms.name("reversed"), word)

    def add(self, one: Term, other: Term) -> Term:
        terms = self.terms
        if terms.is_constant(one) and terms.is_constant(other):
            return terms.constant(terms.left[one] + terms.left[other] & WORD)
        if one == FALSE or other == FALSE:
            return max(one, other)
        return self.commuting(self._add, one, other)

    def shift(self, word: Term, amount: Term, is_left: bool) -> Term:
        terms = self.terms
        if terms.is_constant(amount):
            bits = terms.left[amount] & 31
            if terms.is_constant(word):
                value = terms.left[word]
                return terms.constant(value << bits & WORD if is_left else value >> bits)
            if bits & 7 == 0 and terms.flags[word] & JOINED:
                start = -(bits >> 3) if is_left else bits >> 3
                return self.from_bytes(
                    self.byte(word, start),
                    self.byte(word, start + 1),
                    self.byte(word, start + 2),
                    self.byte(word, start + 3),
                )
        return terms.apply(self._shift_left if is_left else self._shift_right, word, amount)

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


def _folded(operation: i64, one: i64, other: i64) -> i64:
    if operation == AND:
        return one & other
    return one | other if operation == OR else one ^ other
