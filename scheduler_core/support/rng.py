"""Random numbers that are the same on every machine, compiled or not."""

from typing import Final, final

from mypy_extensions import i64

_MODULUS: Final = 2147483647


@final
class Rng:
    """Park and Miller's generator. Its products fit in 64 bits, so nothing ever overflows."""

    def __init__(self, seed: i64) -> None:
        self._state: i64 = 1 + seed * 7919 % (_MODULUS - 1)

    def below(self, count: i64) -> i64:
        self._state = self._state * 48271 % _MODULUS
        return self._state * count >> 31

    def distance(self, most: i64) -> i64:
        """Draws from 1 to `most`, with each order of magnitude about as likely as the next."""
        scale: i64 = 4
        doublings: i64 = 1
        while scale << doublings <= 2 * most:
            doublings += 1
        return 1 + self.below(min(scale << self.below(doublings), most))
