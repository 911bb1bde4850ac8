"""Finds the words of memory that decide a branch or an address. No other may enter a recording.

The kernel runs in the executor. At first no load sees memory. Each load whose result has reached a
condition or an address then does, and the kernel runs again, until no further load is of use.
Last, each buffer's words are withheld in turn, and dropped if the kernel runs the same without.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final

from msgspec.structs import replace

from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.origins import Origins
from scheduler_core.execution.sample import Sample
from scheduler_core.launch.execution import Execution
from scheduler_core.recording import RecordedLaunch
from scheduler_core.target.addresses import REGION_BITS
from scheduler_core.target.module_target import Launch, Shape
from worker.record.heavy_groups import heavy_groups

_MOST_RUNS: Final = 8  # and so, the longest chain of loads that lead to each other
_MOST_WORDS: Final = 1 << 14  # of one launch
_MOST_WITHHELD: Final = 8  # buffers, those with the most words first

_Execute = Callable[[Launch, LiveMemory | None], Execution]


def with_deciding_memory(
    execute: _Execute, launch: RecordedLaunch, read: Callable[[int, set[str]], int]
) -> tuple[RecordedLaunch, Sample]:
    """A launch that has no `memory` yet, with that and its heavy groups; and a run of it."""
    live = LiveMemory(read)
    sample, origins = _run_until_known(execute, launch, live)
    # The words are taken first, since what the search for heavy groups reads is not to be stored.
    words = _deciding_words(live, origins, sample.group)
    sample.executor.origins = None
    conditions = live.wanted.intersection(origins.sources(origins.of_conditions))
    if heavy := heavy_groups(sample, live, conditions):
        launch = replace(launch, heavy_groups=heavy)
        sample, origins = _run_until_known(execute, launch, live)
        words = _deciding_words(live, origins, sample.group)
    sizes = Counter(address >> REGION_BITS for address in words)
    for region, _ in sizes.most_common(_MOST_WITHHELD):
        rest = {at: word for at, word in words.items() if at >> REGION_BITS != region}
        without = replace(launch, memory=tuple(_runs_of(rest)))
        if _course_of(execute(without.as_launch(), None).sample) == _course_of(sample):
            words = rest
    return replace(launch, memory=tuple(_runs_of(words))), sample


def _run_until_known(
    execute: _Execute, launch: RecordedLaunch, live: LiveMemory
) -> tuple[Sample, Origins]:
    for _ in range(_MOST_RUNS):
        live.reads.clear()
        sample = execute(launch.as_launch(), live).sample
        origins = sample.origins or Origins()
        loads = origins.consulted_loads()
        if loads <= live.wanted:
            break
        live.wanted |= loads
    return sample, origins


def _course_of(sample: Sample) -> object:
    """All that memory can decide of a run."""
    waves = [
        (list(each.blocks), list(each.lines), [(a.lanes, a.is_guessed) for a in each.accesses])
        for each in sample.traces
    ]
    groups = sample.busy_grid, sample.fullness, sample.longest
    return waves, list(sample.counts), sample.presumed, groups


def _deciding_words(live: LiveMemory, origins: Origins, sampled: Shape) -> dict[int, int]:
    """By address. Where there are too many, conditions go first, and then the sampled group."""
    kept: dict[int, int] = {}
    groups = sorted(live.reads, key=lambda group: group != sampled)
    for bits in (origins.of_conditions, origins.of_addresses):
        loads = set(origins.sources(bits))
        for group in groups:
            for load, words in live.reads[group].items():
                if load in loads and len(kept) + len(words) <= _MOST_WORDS:
                    kept |= words
    return kept


def _runs_of(words: dict[int, int]) -> Iterator[tuple[int, bytes]]:
    start, data = 0, bytearray()
    for address in sorted(words):
        if address != start + len(data):
            if data:
                yield start, bytes(data)
            start, data = address, bytearray()
        data += words[address].to_bytes(4, "little")
    if data:
        yield start, bytes(data)
