"""Proves that two versions of a kernel store the same values, in an order that is allowed.

The argument. Both codes are run on symbolic values, from the same unknown arguments and memory.
Equal terms have equal values. All paths are run at once, and values are merged where paths meet, so
the layout of blocks plays no part. Loops are run in step, one of each code: both must be entered,
repeated and left under the same conditions, and their heads have an invariant that each trip
keeps. Each load, store, atomic operation, barrier and cache operation is an event, with its
operands and the lanes that run it. If both codes have the same events in each loop and outside all
loops, they do the same to memory. Floating-point operations are names that include the rounding
mode, so a fused multiply or another expansion of `exp` is a difference.

What it trusts.
- Two accesses between the same barriers may change places unless their addresses are the same
  term. Assembly has no alias facts, so that is checked by the plug-in with LLVM's own analysis, or
  against Triton's own dependence graph. The same goes for the order of volatile accesses.
- Memory that the compiler reads with scalar loads does not change before those loads.
- The slots that the compiler's comments call spills are set up, and overlap no other memory.
- Swapping the operands of a commutative operation changes nothing; it may change a NaN's payload.
- Matrix instructions and reads of single lanes get nothing of use from lanes that never started,
  and a lane that is looked for in a mask is found.
- What the compiler's comments call undefined is of no use to the ordinary code.
- Each instruction finds the results of the earlier ones, which `hazards` and `waits` check.
- This package describes the instructions rightly. One that it does not know ends the proof, and so
  do calls, indexed registers, and loops with two entries.

A failure shows no fault: the codes may be equal for a reason that the proof does not know.
"""

from typing import Final, final

from scheduler_core.final_code.code import Code
from scheduler_core.final_code.proof.entry import start
from scheduler_core.final_code.proof.invariants import Invariant
from scheduler_core.final_code.proof.masks import Masks
from scheduler_core.final_code.proof.places import EPOCH
from scheduler_core.final_code.proof.regions import Arrival, Pass, Region, whole_kernel
from scheduler_core.final_code.proof.terms import FALSE, TRUE, Terms, Unproved
from scheduler_core.final_code.proof.wave import Events, Wave
from scheduler_core.final_code.proof.words import Words

_STEPS_FOR_EACH_INSTRUCTION: Final = 200
_FEWEST_STEPS: Final = 200_000


@final
class Proof:
    """Raises Unproved unless `ours` does what `reference` does."""

    def __init__(self, reference: Code, ours: Code) -> None:
        for code in (reference, ours):
            if code.unreadable:
                raise Unproved(f"'{code.unreadable}' cannot be read")
        size = len(reference.instructions) + len(ours.instructions)
        self._terms = terms = Terms(_FEWEST_STEPS + _STEPS_FOR_EACH_INSTRUCTION * size)
        words, masks = Words(terms), Masks(terms, reference.target.wave_size)
        self._waves = [Wave(reference, words, masks), Wave(ours, words, masks)]
        for wave in self._waves:
            start(wave)
        entries = [Arrival(TRUE, wave.values) for wave in self._waves]
        self._events: list[list[Events]] = []  # of both codes, for each loop and for the rest
        try:
            self._run([whole_kernel(reference), whole_kernel(ours)], entries)
        except (IndexError, ValueError):  # inline assembly may hold anything
            raise Unproved("an instruction has other operands than the proof expects") from None
        for both in self._events:
            self._compare(both)

    def counterparts(self) -> dict[int, set[int]]:
        """By the place of each access or barrier of ours: those of the reference that it is."""
        found: dict[int, set[int]] = {}
        for theirs, ours in self._events:
            for event, places in ours.places.items():
                for place in places:
                    found.setdefault(place, set()).update(theirs.places[event])
        return found

    def spill_bytes(self) -> int:
        """The scratch that our code needs for each lane, at least."""
        return self._waves[1].places.scratch_bytes()

    def _run(self, regions: list[Region], entries: list[Arrival]) -> list[Pass]:
        events = [Events(), Events()]
        self._events.append(events)
        passes = [Pass(self._waves[side], regions[side], entries[side]) for side in range(2)]
        while True:
            for side in range(2):
                self._waves[side].events = events[side]
                passes[side].advance()
            if not (passes[0].loops or passes[1].loops):
                return passes
            self._run_loop(passes, _matching_loops(passes))

    def _run_loop(self, outer: list[Pass], headers: list[int]) -> None:
        regions = [outer[side].region.loops[headers[side]] for side in range(2)]
        entries = [outer[side].arrivals.pop(headers[side]) for side in range(2)]
        invariant, settled = Invariant(self._waves, entries), len(self._events)
        while True:
            del self._events[settled:]
            passes = self._run(regions, [invariant.head(0), invariant.head(1)])
            backs = [passes[side].arrivals.pop(headers[side], None) for side in range(2)]
            returns = [each for each in backs if each is not None]
            if len(returns) == 1:
                raise Unproved("a loop runs for other trips")
            for side, arrival in enumerate(returns):
                self._end_epoch(side, arrival, "the next trip")
            if not returns or invariant.holds_for(returns):
                break
        for side in range(2):
            self._leave(side, entries[side].guard, passes[side].arrivals)
            outer[side].leave_loop(headers[side], passes[side].arrivals)

    def _leave(self, side: int, entered: int, exits: dict[int, Arrival]) -> None:
        """Uses that the last trip took some exit, and then drops that from the exits' guards."""
        terms, some_exit = self._terms, FALSE
        for arrival in exits.values():
            some_exit = terms.either(some_exit, arrival.guard)
        for arrival in exits.values():
            self._end_epoch(side, arrival, "after the loop")
            for place in range(len(arrival.values)):
                arrival.values[place] = terms.restrict(arrival.values[place], arrival.guard)
            arrival.guard = terms.both(entered, terms.restrict(arrival.guard, some_exit))

    def _end_epoch(self, side: int, arrival: Arrival, why: str) -> None:
        """Keeps loads of different trips apart."""
        wave = self._waves[side]
        wave.enter(arrival.guard, arrival.values)
        epoch = self._terms.restrict(arrival.values[EPOCH], arrival.guard)
        wave.start_epoch(self._terms.apply(self._terms.name(why), epoch), TRUE)

    def _compare(self, both: list[Events]) -> None:
        for side, whose in ((1, "the ordinary code"), (0, "our code")):
            events, others = both[side], both[1 - side]
            for event, condition in events.conditions.items():
                if others.conditions.get(event) != condition:
                    text = self._waves[side].code.instructions[events.places[event][0]].text
                    raise Unproved(f"'{text}' has no equal in {whose}")


def _matching_loops(passes: list[Pass]) -> list[int]:
    """The headers of two loops that are entered under the same condition."""
    for header in passes[0].loops:
        for other in passes[1].loops:
            if passes[0].arrivals[header].guard == passes[1].arrivals[other].guard:
                return [header, other]
    raise Unproved("a loop has no counterpart")
