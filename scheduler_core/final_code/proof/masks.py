"""Lane masks, which are words in registers and conditions in the proof.

The proof looks at a wave from one arbitrary lane. A mask is the condition that this lane's bit is
set, so that no mask is judged by only some of its bits.
"""

from typing import final

from mypy_extensions import i64

from scheduler_core.final_code.proof.terms import FALSE, MASK, TRUE, UNIFORM, Term, Terms


@final
class Masks:
    def __init__(self, terms: Terms, wave_size: int) -> None:
        self.terms = terms
        self.is_wide = wave_size == 64
        # A work-group need not fill its last wave. This is the oldest test, so it is at the top.
        self.launched = terms.holds(terms.name("launched", 0))
        self._in_upper_half = terms.holds(terms.name("in the upper half", 0))
        self._word = terms.name("word of mask")
        self._own_bit = terms.name("own bit", 0)
        self._other_lane = terms.name("in another lane", 0)
        # By the term of a search for the first set bit: the mask that it searches.
        self.searched: dict[int, int] = {}
        self._bits: dict[int, int] = {}
        self._any: dict[int, int] = {}

    def word(self, condition: Term, half: i64) -> Term:
        """The bits of the first 32 lanes for a `half` of 0, or of the others for 1."""
        if self.terms.flags[condition] & UNIFORM:
            return condition
        return self.terms.apply(self._word, condition, TRUE if half else FALSE, UNIFORM | MASK)

    def half_of(self, word: Term) -> i64:
        """Which half of a mask a word with the flag `MASK` holds."""
        terms = self.terms
        while terms.is_choice(word):
            word = terms.left[word] if terms.flags[terms.left[word]] & MASK else terms.right[word]
        return 1 if terms.right[word] == TRUE else 0

    def condition(self, low: Term, high: Term) -> Term:
        if not self.is_wide:
            return self.bit(low, 0)
        return self.terms.choose(self._in_upper_half, self.bit(high, 1), self.bit(low, 0))

    def bit(self, word: Term, half: i64) -> Term:
        """The condition that a lane of that half finds its bit set in the word."""
        terms = self.terms
        if word in (FALSE, TRUE):
            return word
        if terms.head[word] == self._word and terms.right[word] == (TRUE if half else FALSE):
            return terms.left[word]
        if not terms.is_choice(word):
            return terms.holds(terms.apply(self._own_bit, word))
        found = self._bits.get(word << 1 | half)
        if found is None:
            low, high = self.bit(terms.left[word], half), self.bit(terms.right[word], half)
            found = terms.choose(terms.holds(terms.test[word]), high, low)
            self._bits[word << 1 | half] = found
        return found

    def any(self, condition: Term) -> Term:
        """The condition that it holds in this lane or in another.

        Spelt so, it follows from the condition itself. That is why code gives the same values with
        and without the branch that skips it when no lane is active.
        """
        terms = self.terms
        if terms.flags[condition] & UNIFORM:
            return condition
        found = self._any.get(condition)
        if found is None:
            test = self._uniform_test(condition, set())
            if test >= 0:
                holds = terms.holds(test)
                low = self.any(terms.restrict(condition, terms.negation(holds)))
                found = terms.choose(holds, self.any(terms.restrict(condition, holds)), low)
            elif terms.restrict(condition, self.launched) == TRUE:
                found = TRUE
            else:
                elsewhere = terms.holds(terms.apply(self._other_lane, condition))
                found = terms.either(condition, elsewhere)
            self._any[condition] = found
        return found

    def _uniform_test(self, condition: Term, seen: set[int]) -> Term:
        """One of its tests on which all lanes agree, or -1."""
        terms = self.terms
        if not terms.is_choice(condition) or condition in seen:
            return -1
        if terms.flags[terms.test[condition]] & UNIFORM:
            return terms.test[condition]
        seen.add(condition)
        found = self._uniform_test(terms.left[condition], seen)
        return found if found >= 0 else self._uniform_test(terms.right[condition], seen)
