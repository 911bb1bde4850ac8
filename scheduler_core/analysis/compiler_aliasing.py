"""What the compiler that will take our order lets us assume about memory."""

from typing import final

from mypy_extensions import i64

from scheduler_core.support.kinds import InstructionId


@final
class CompilerAliasing:
    """Accesses change places only where both our own rules and this allow it.

    `swaps` is the plug-in's answer for one function, as `printSwaps` in Accesses.h prints it.
    `uses_ir` is false where flags have turned off some of the compiler's alias analysis.
    `kept` has, for each instruction, the earlier ones that the compiler's own graph puts before it.
    """

    def __init__(
        self,
        swaps: str | None = None,
        uses_ir: bool = True,
        kept: dict[int, list[int]] | None = None,
    ) -> None:
        self.uses_ir = uses_ir
        self.kept = kept or {}
        self._is_known = swaps is not None
        self._places: dict[int, int] = {}  # of each access among all accesses
        self._masks: list[str] = []  # by place, in binary and from the lowest bit
        for word in (swaps or "").split():
            instruction, _, mask = word.partition(":")
            self._places[int(instruction)] = len(self._masks)
            self._masks.append(bin(int(mask, 16))[:1:-1])

    def allows_swap(self, one: InstructionId, other: InstructionId) -> bool:
        """Whether LLVM lets two accesses of the function as it gave it change places."""
        if not self._is_known:
            return True
        earlier: i64 = self._places.get(min(one, other), -1)
        later: i64 = self._places.get(max(one, other), -1)
        if earlier < 0 or later < 0:
            return False
        mask, bit = self._masks[later], later - earlier - 1
        return bit < len(mask) and ord(mask[bit]) == ord("1")
