"""Finds which values of two codes are equal at the head of a loop, on every trip.

It starts from the boldest guess, that the loop changes nothing. A trip from the guess shows which
values do change. Those that began alike and came back alike get one new unknown, and the trip is
run again. Each round can only split such groups, so this ends. A guess that comes back as it went
in holds by induction.

A vector register has up to three values, since lanes leave a loop at different times: one for the
lanes still in it, one for those that have left, and one for those that never entered.
"""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.final_code.operands import EXEC
from scheduler_core.final_code.proof.regions import Arrival
from scheduler_core.final_code.proof.terms import FALSE, JOINED, MASK, TRUE, UNIFORM, Term, Unproved
from scheduler_core.final_code.proof.wave import Wave

# The lanes that a guess is about.
_INSIDE: Final = 0
_LEFT: Final = 1
_OUTSIDE: Final = 2
_ALL: Final = 3

# The part of a place that a guess is about: the whole, or one of two halves from each of these on.
_WHOLE: Final = 0
_HALF_OF_WORD: Final = 2  # the other half may hold anything
_HALF_OF_MASK: Final = 4  # its value is a condition

_NO_LANE_YET: Final = -1


@final
class _Guess:
    """What one place of one code holds in some lanes."""

    def __init__(self, lanes: i64, part: i64, value: Term) -> None:
        self.lanes = lanes
        self.part = part
        self.value = value
        self.is_unknown = False  # rather than a value from before the loop
        self.next: Term = FALSE


@final
class Invariant:
    def __init__(self, waves: list[Wave], entries: list[Arrival]) -> None:
        self._waves = waves
        self._terms = terms = waves[0].terms
        self._words = waves[0].words
        self._masks = waves[0].masks
        self._entries = entries
        self._guard = entries[0].guard
        self._entered = self._common_exec(entries)
        self._active = self._entered  # at the head of any trip
        self._first_term = terms.count()  # all later ones may depend on the trip
        self._guesses: list[dict[int, list[_Guess]]] = [{} for _ in waves]  # by place

    def head(self, side: int) -> Arrival:
        """The state of one code at the head of any trip, if the guess is right."""
        values = self._entries[side].values[:]
        for place, guesses in self._guesses[side].items():
            value, part = self._in_all_lanes(guesses), guesses[0].part
            values[place] = self._masks.word(value, part & 1) if part >= _HALF_OF_MASK else value
        for half in range(2):
            values[EXEC + half] = self._masks.word(self._active, half)
        return Arrival(self._guard, values)

    def holds_for(self, returns: list[Arrival]) -> bool:
        """Whether the guess came back from a trip. If not, it is weakened."""
        terms, guard = self._terms, returns[0].guard
        active = self._common_exec(returns)
        if terms.both(terms.both(active, guard), terms.negation(self._entered)) != FALSE:
            raise Unproved("a loop switches lanes on")
        holds = self._active != self._entered or active == terms.restrict(self._entered, guard)
        if not holds:
            self._active = terms.both(self._entered, terms.holds(terms.fresh(0)))
        left = terms.both(self._entered, terms.negation(active))
        cares = vec[i64]([active, left, terms.negation(self._entered), TRUE])
        for lanes in range(len(cares)):
            cares[lanes] = terms.both(cares[lanes], guard)
        groups: dict[tuple[int, int, int, int], list[_Guess]] = {}
        for side, arrival in enumerate(returns):
            self._add_changed_places(side, arrival.values)
            for place, guesses in self._guesses[side].items():
                for guess in guesses:
                    if self._note_next(guess, arrival.values[place], cares[guess.lanes]):
                        # Either half of one place may equal either half of another.
                        key = guess.lanes, guess.part >> 1, guess.value, guess.next
                        groups.setdefault(key, []).append(guess)
        return self._split(groups) and holds

    def _common_exec(self, arrivals: list[Arrival]) -> Term:
        masks = self._masks
        one, other = (
            self._terms.restrict(masks.condition(e.values[EXEC], e.values[EXEC + 1]), e.guard)
            for e in arrivals
        )
        if one != other or arrivals[0].guard != arrivals[1].guard:
            raise Unproved("a loop runs for other lanes, or for other trips")
        return one

    def _in_all_lanes(self, guesses: list[_Guess]) -> Term:
        if guesses[0].lanes == _ALL:
            return guesses[0].value
        value = self._in_lanes(guesses, _INSIDE)
        if guesses[_LEFT].value != _NO_LANE_YET:
            value = self._terms.choose(self._active, value, self._in_lanes(guesses, _LEFT))
        return self._terms.choose(self._entered, value, self._in_lanes(guesses, _OUTSIDE))

    def _in_lanes(self, guesses: list[_Guess], lanes: i64) -> Term:
        """Those of a high half follow the three of the low half."""
        if guesses[0].part != _HALF_OF_WORD:
            return guesses[lanes].value
        return self._words.join(16, guesses[lanes].value, guesses[lanes + 3].value)

    def _add_changed_places(self, side: int, values: vec[i64]) -> None:
        entry, guesses = self._entries[side].values, self._guesses[side]
        for place in range(len(values)):
            if values[place] != entry[place] and place >> 1 != EXEC >> 1 and place not in guesses:
                is_vector = self._waves[side].places.is_vector(place)
                guesses[place] = self._first_guesses(entry[place], values[place], is_vector)

    def _first_guesses(self, first: Term, back: Term, is_vector: bool) -> list[_Guess]:
        """That a place keeps its `first` value, in the parts that the value `back` suggests."""
        terms = self._terms
        first, parts = terms.restrict(first, self._guard), [_WHOLE]
        inside = terms.both(self._entered, self._guard)
        # What the other lanes hold differs between the codes.
        one, other = (terms.restrict(each, inside if is_vector else TRUE) for each in (first, back))
        flags = terms.flags[one] | terms.flags[other]
        if is_vector and flags & JOINED:
            parts = [_HALF_OF_WORD, _HALF_OF_WORD + 1]
        elif not is_vector and flags & MASK:
            parts = [
                _HALF_OF_MASK + self._masks.half_of(first if terms.flags[first] & MASK else back)
            ]
        elif not is_vector:
            return [_Guess(_ALL, _WHOLE, first)]
        outside = terms.both(terms.negation(self._entered), self._guard)
        guesses = []
        for part in parts:
            guesses.append(_Guess(_INSIDE, part, self._part_of(first, part, inside)))
            guesses.append(_Guess(_LEFT, part, _NO_LANE_YET))
            guesses.append(_Guess(_OUTSIDE, part, self._part_of(first, part, outside)))
        return guesses

    def _part_of(self, value: Term, part: i64, care: Term) -> Term:
        if part >= _HALF_OF_MASK:
            value = self._masks.bit(value, part & 1)
        elif part >= _HALF_OF_WORD:
            value = self._words.part(value, 16, part & 1)
        return self._terms.restrict(value, care)

    def _note_next(self, guess: _Guess, value: Term, care: Term) -> bool:
        """Returns whether the guess needs an unknown."""
        terms = self._terms
        guess.next = self._part_of(value, guess.part, care)
        if guess.is_unknown:
            return True
        if guess.value == _NO_LANE_YET:
            return care != FALSE
        return care != FALSE and guess.next != terms.restrict(guess.value, care)

    def _split(self, groups: dict[tuple[int, int, int, int], list[_Guess]]) -> bool:
        """Gives an unknown to each group that lacks its own. Returns whether none did."""
        terms, holds = self._terms, True
        outcomes: dict[int, int] = {}  # by unknown: how many groups it has become
        for guesses in groups.values():
            outcomes[guesses[0].value] = outcomes.get(guesses[0].value, 0) + 1
        for guesses in groups.values():
            first = guesses[0]
            if first.is_unknown and outcomes[first.value] == 1:
                continue
            holds, value = False, first.next
            is_unknown = first.value != _NO_LANE_YET or value >= self._first_term
            if is_unknown:
                value = terms.fresh(UNIFORM if first.lanes == _ALL else 0)
                value = terms.holds(value) if first.part >= _HALF_OF_MASK else value
            for guess in guesses:
                guess.value, guess.is_unknown = value, is_unknown
        return holds
