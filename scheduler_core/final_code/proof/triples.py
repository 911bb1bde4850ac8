"""A table from three small numbers to one. The proof spends most of its time in such look-ups."""

from typing import Final, final

from mypy_extensions import i64

from scheduler_core.support.arrays import filled

BITS: Final = 21  # of each number, so that the three make one key
MISSING: Final = -1


@final
class Triples:
    """It uses open addressing in one flat array, and so makes no Python object, as a dict would."""

    def __init__(self) -> None:
        self._slots = filled(2 * 1024, MISSING)  # each a key, and then its value
        self._room: i64 = 512

    def get(self, first: i64, second: i64, third: i64) -> i64:
        return self._slots[self._slot_of((first << BITS | second) << BITS | third) + 1]

    def put(self, first: i64, second: i64, third: i64, value: i64) -> None:
        """The three must not be in the table yet."""
        self._store((first << BITS | second) << BITS | third, value)
        self._room -= 1
        if self._room == 0:
            old = self._slots
            self._slots, self._room = filled(4 * len(old), MISSING), 3 * len(old) // 4
            for slot in range(0, len(old), 2):
                if old[slot] != MISSING:
                    self._store(old[slot], old[slot + 1])

    def _store(self, key: i64, value: i64) -> None:
        slot = self._slot_of(key)
        self._slots[slot], self._slots[slot + 1] = key, value

    def _slot_of(self, key: i64) -> i64:
        """The slot that has the key, or else the free one where it belongs."""
        # The factors are odd, and small enough for the sum to stay within 63 bits.
        mixed = (key & 0xFFFFFFFF) * 0x2545F491 + (key >> 32) * 0x3C6EF35F
        last = len(self._slots) - 2
        slot = (mixed >> 24 ^ mixed) & last
        while self._slots[slot] != key and self._slots[slot] != MISSING:
            slot = slot + 2 & last
        return slot
