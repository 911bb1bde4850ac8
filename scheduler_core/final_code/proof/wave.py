"""The symbolic state of one wave, as it runs one of the two codes."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.operands import (
    EXEC,
    FIRST_VGPR,
    INTEGER,
    MODE,
    REAL,
    REGISTERS,
    SCC,
    Operand,
)
from scheduler_core.final_code.proof.liveness import dead_registers
from scheduler_core.final_code.proof.masks import Masks
from scheduler_core.final_code.proof.places import EPOCH, Places
from scheduler_core.final_code.proof.terms import FALSE, TRUE, UNIFORM, WORD, Term, Unproved
from scheduler_core.final_code.proof.words import Words

_LARGEST_INLINE_CONSTANT: Final = 64


@final
class Events:
    """What a stretch of code does that the world can see, each with the condition that it runs."""

    def __init__(self) -> None:
        self.conditions: dict[int, int] = {}  # by the event's term
        self.places: dict[int, list[int]] = {}  # the instructions that cause it
        # For each address, its accesses so far. See `memory.py`.
        self.history: dict[int, list[tuple[int, int, int]]] = {}
        self.stores: dict[int, int] = {}  # how many, for each memory


@final
class Wave:
    def __init__(self, code: Code, words: Words, masks: Masks) -> None:
        self.code = code
        self.terms = words.terms
        self.words = words
        self.masks = masks
        self.places = Places(code)
        self.values = vec[i64]()  # by place
        self.guard: Term = TRUE  # the condition that the wave comes this way
        self.active: Term = TRUE  # EXEC
        self.care: Term = TRUE  # both
        self.events = Events()
        self.at: i64 = 0  # the instruction that it is running
        self._have_run: Term = FALSE  # the lanes that have been active in this block
        self._dead = dead_registers(code)
        self._stale = self.terms.fresh(0)
        self._negated = self.terms.name("negated")
        self._absolute = self.terms.name("absolute")
        self._word = self.terms.name("word")
        self._lane = self.terms.name("lane")

    def enter(self, guard: Term, values: vec[i64]) -> None:
        self.guard, self.values, self._have_run = guard, values, FALSE
        self._note_exec()

    def forget_dead_values(self, block: int) -> None:
        """At the end of that block. Lanes that it has not run may still need theirs."""
        terms, values = self.terms, self.values
        lanes = self._have_run
        if terms.restrict(lanes, terms.both(self.masks.launched, self.guard)) == TRUE:
            lanes = TRUE
        for place in self._dead[block]:
            values[place] = terms.choose(
                TRUE if place < FIRST_VGPR else lanes, self._stale, values[place]
            )

    def unproved(self, cause: str) -> Unproved:
        return Unproved(f"'{self.code.instructions[self.at].text}' {cause}")

    def read(self, operand: Operand, index: i64 = 0) -> Term:
        """One word of an operand, as the active lanes see it."""
        return self.read_where(operand, index, self.care)

    def read_scalar(self, operand: Operand, index: i64 = 0) -> Term:
        return self.read_where(operand, index, self.guard)

    def read_all_lanes(self, operand: Operand, index: i64 = 0) -> Term:
        return self.read_where(operand, index, self.terms.both(self.masks.launched, self.guard))

    def read_where(self, operand: Operand, index: i64, care: Term) -> Term:
        terms = self.terms
        if operand.kind == REGISTERS:
            if index >= operand.count:
                raise self.unproved("has too narrow an operand")
            return terms.restrict(self.values[operand.first + index], care)
        if operand.kind == INTEGER:
            return terms.constant(operand.number >> 32 * int(index) & WORD)
        if operand.kind == REAL and index == 0:
            return terms.constant(operand.real_bits(False))
        return terms.name(f"{operand.text} {index}")

    def read_wide(self, operand: Operand, index: i64, care: Term, is_double: bool = False) -> Term:
        """One word of an operand of 64 bits, where constants have other bits."""
        if operand.kind == REAL:
            return self.terms.constant(operand.real_bits(True) >> 32 * int(index) & WORD)
        if (
            is_double
            and operand.kind == INTEGER
            and _LARGEST_INLINE_CONSTANT < operand.number <= WORD
        ):
            index = 1 - index  # a literal is the high word of a double
        return self.read_where(operand, index, care)

    def read_half(self, operand: Operand, index: i64) -> Term:
        """`index` says which, unless the operand names one."""
        if operand.kind == REAL:  # its bits depend on the operation's type
            return self.terms.name(f"{operand.text} in half {index}")
        half = self.words.part(self.read(operand), 16, index if operand.half < 0 else operand.half)
        return self.terms.restrict(half, self.care)

    def read_mask(self, operand: Operand) -> Term:
        low = self.read_scalar(operand)
        high = self.read_scalar(operand, 1) if self.masks.is_wide else low
        return self.terms.restrict(self.masks.condition(low, high), self.guard)

    def modified(self, term: Term, is_negated: bool, is_absolute: bool = False) -> Term:
        if is_absolute:
            term = self.terms.apply(self._absolute, term)
        return self.terms.apply(self._negated, term) if is_negated else term

    def under_mode(self, operation: Term) -> Term:
        """A floating-point operation, which depends on how the wave rounds at this point."""
        return self.terms.apply(operation, self.terms.restrict(self.values[MODE], self.guard))

    def scc(self) -> Term:
        return self.terms.restrict(self.masks.bit(self.values[SCC], 0), self.guard)

    def write(self, operand: Operand, index: i64, term: Term) -> None:
        """Writes one word. Lanes that are switched off keep theirs, if it is a vector register."""
        if operand.kind != REGISTERS:  # `null`
            return
        if index >= operand.count:
            raise self.unproved("has too narrow a result")
        place = operand.first + index
        if place >= FIRST_VGPR:
            self.set_vector(place, self.terms.choose(self.active, term, self.values[place]))
        else:
            self.set_scalar(place, term)

    def write_words(self, operand: Operand, value: Term) -> None:
        """Writes a value that is as wide as the operand."""
        if operand.count == 1:
            self.write(operand, 0, value)
            return
        for index in range(operand.count):
            self.write(operand, index, self.word_of(value, index))

    def word_of(self, value: Term, index: i64) -> Term:
        return self.terms.apply(self._word, value, self.terms.constant(index))

    def write_half(self, operand: Operand, index: i64, half: Term) -> None:
        index = index if operand.half < 0 else operand.half
        self.write(operand, 0, self.words.with_half(self.read(operand), index, half))

    def write_mask(self, operand: Operand, condition: Term) -> None:
        if operand.kind == REGISTERS:
            if operand.count != (2 if self.masks.is_wide else 1) or operand.is_vector():
                raise self.unproved("has no lane mask for its result")
            self.set_mask(operand.first, condition)

    def set_mask(self, place: i64, condition: Term) -> None:
        condition = self.terms.restrict(condition, self.guard)
        if self.masks.is_wide:
            self.values[place + 1] = self.masks.word(condition, 1)
        self.set_scalar(place, self.masks.word(condition, 0))

    def set_scalar(self, place: i64, term: Term) -> None:
        self.values[place] = term
        if place >> 1 == EXEC >> 1:
            self._note_exec()

    def set_vector(self, place: i64, term: Term) -> None:
        self.values[place] = term
        if self.places.lanes:
            for lane, slot in self.places.lanes_of(place).items():
                self.values[slot] = self.lane_of(term, self.terms.constant(lane))

    def lane_of(self, vector: Term, lane: Term) -> Term:
        """One lane's value. If the lane was found in a mask, only that mask's lanes can matter."""
        care = self.terms.both(self.masks.searched.get(lane, self.masks.launched), self.guard)
        return self.terms.apply(self._lane, self.terms.restrict(vector, care), lane, UNIFORM)

    def epoch(self) -> Term:
        return self.terms.restrict(self.values[EPOCH], self.care)

    def start_epoch(self, cause: Term, lanes: Term) -> None:
        self.values[EPOCH] = self.terms.choose(lanes, cause, self.values[EPOCH])

    def record(self, event: Term, condition: Term) -> None:
        if condition != FALSE:
            events = self.events
            events.conditions[event] = self.terms.either(
                condition, events.conditions.get(event, FALSE)
            )
            events.places.setdefault(event, []).append(self.at)

    def _note_exec(self) -> None:
        active = self.masks.condition(self.values[EXEC], self.values[EXEC + 1])
        self.active = self.terms.restrict(active, self.guard)
        self.care = self.terms.both(self.active, self.guard)
        self._have_run = self.terms.either(self._have_run, self.active)
