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
from scheduler_core.final_code.proof.terms import FALSE, MASK, TRUE, UNIFORM, Term, Unproved
from scheduler_core.final_code.proof.wave import Wave

# The lanes that a guess is about.
_INSIDE: Final = 0
_LEFT: Final = 1
_OUTSIDE: Final = 2
_ALL: Final = 3

_NO_LANE_YET: Final = -1


@final
class _Guess:
    """What one place of one code holds in some lanes."""

    def __init__(self, lanes: i64, value: Term, half: i64) -> None:
        self.lanes = lanes
        self.value = value
        self.half = half  # of a lane mask, whose value is a condition; -1 for any other value
        self.is_unknown = False  # rather than a value from before the loop
        self.next: Term = FALSE


@final
class Invariant:
    def __init__(self, waves: list[Wave], entries: list[Arrival]) -> None:
        self._waves = waves
        self._terms = terms = waves[0].terms
        self._entries = entries
        self._guard = entries[0].guard
        self._entered = self._common_exec(entries)
        self._active = self._entered  # at the head of any trip
        self._first_term = terms.count()  # all later ones may depend on the trip
        self._guesses: list[dict[int, list[_Guess]]] = [{} for _ in waves]  # by place

    def head(self, side: int) -> Arrival:
        """The state of one code at the head of any trip, if the guess is right."""
        terms, wave = self._terms, self._waves[side]
        values = self._entries[side].values[:]
        for place, guesses in self._guesses[side].items():
            value = guesses[0].value
            if len(guesses) > 1:
                if guesses[_LEFT].value != _NO_LANE_YET:
                    value = terms.choose(self._active, value, guesses[_LEFT].value)
                value = terms.choose(self._entered, value, guesses[_OUTSIDE].value)
            values[place] = (
                value if guesses[0].half < 0 else wave.masks.word(value, guesses[0].half)
            )
        for half in range(2):
            values[EXEC + half] = wave.masks.word(self._active, half)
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
        groups: dict[tuple[int, int, int], list[_Guess]] = {}
        for side, arrival in enumerate(returns):
            self._add_changed_places(side, arrival.values)
            for place, guesses in self._guesses[side].items():
                for guess in guesses:
                    if self._note_next(side, guess, arrival.values[place], cares[guess.lanes]):
                        key = guess.lanes * 2 + (guess.half >= 0), guess.value, guess.next
                        groups.setdefault(key, []).append(guess)
        return self._split(groups) and holds

    def _common_exec(self, arrivals: list[Arrival]) -> Term:
        masks = self._waves[0].masks
        one, other = (
            self._terms.restrict(masks.condition(e.values[EXEC], e.values[EXEC + 1]), e.guard)
            for e in arrivals
        )
        if one != other or arrivals[0].guard != arrivals[1].guard:
            raise Unproved("a loop runs for other lanes, or for other trips")
        return one

    def _add_changed_places(self, side: int, values: vec[i64]) -> None:
        terms, wave, entry = self._terms, self._waves[side], self._entries[side].values
        guesses = self._guesses[side]
        for place in range(len(values)):
            if values[place] == entry[place] or place >> 1 == EXEC >> 1 or place in guesses:
                continue
            first, is_vector = (
                terms.restrict(entry[place], self._guard),
                wave.places.is_vector(place),
            )
            half: i64 = -1
            if not is_vector and (terms.flags[values[place]] | terms.flags[first]) & MASK:
                half = wave.masks.half_of(first if terms.flags[first] & MASK else values[place])
                first = wave.masks.bit(first, half)
            elif not is_vector:
                guesses[place] = [_Guess(_ALL, first, -1)]
                continue
            inside = terms.both(self._entered, self._guard)
            outside = terms.both(terms.negation(self._entered), self._guard)
            guesses[place] = [
                _Guess(_INSIDE, terms.restrict(first, inside), half),
                _Guess(_LEFT, _NO_LANE_YET, half),
                _Guess(_OUTSIDE, terms.restrict(first, outside), half),
            ]

    def _note_next(self, side: int, guess: _Guess, value: Term, care: Term) -> bool:
        """Returns whether the guess needs an unknown."""
        terms = self._terms
        if guess.half >= 0:
            value = self._waves[side].masks.bit(value, guess.half)
        guess.next = terms.restrict(value, care)
        if guess.is_unknown:
            return True
        if guess.value == _NO_LANE_YET:
            return care != FALSE
        return care != FALSE and guess.next != terms.restrict(guess.value, care)

    def _split(self, groups: dict[tuple[int, int, int], list[_Guess]]) -> bool:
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
                value = value if first.half < 0 else terms.holds(value)
            for guess in guesses:
                guess.value, guess.is_unknown = value, is_unknown
        return holds
