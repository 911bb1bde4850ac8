"""Holds code made from MIR against the direct compile, to catch whatever MIR has lost."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Final

from scheduler_core.final_code.outline import Outline, outline_differences, outline_of
from worker.compilers.interface import Compiled, Compiler
from worker.llvm.synchronisation import Blocks, first_difference
from worker.protocol import Shard

_MEMORY_TAG: Final = re.compile(r", !mmra ![0-9]+")
_MOST_CAUSES: Final = 3


class Guard:
    def __init__(self, shard: Shard, compiler: Compiler) -> None:
        self._shard = shard
        self._compiler = compiler

    def differences(self, ours: Compiled) -> dict[str, list[str]]:
        """The first few, by the symbol that they concern."""
        found = defaultdict(list)
        outline = outline_of(ours.assembly, self._shard.mcpu)
        for symbol, cause in outline_differences(self._outline, outline):
            found[symbol].append(cause)
        for name, blocks in ours.synchronisation.items():
            if difference := self._difference(name, blocks):
                found[name].append(difference)
        return {symbol: causes[:_MOST_CAUSES] for symbol, causes in found.items()}

    def _difference(self, name: str, blocks: Blocks) -> str | None:
        if name not in self._direct.synchronisation:
            return None  # the outline reports the symbol
        cause = first_difference(self._direct.synchronisation[name], blocks)
        if cause and self._untagged:
            return first_difference(self._untagged.synchronisation[name], blocks)
        return cause

    @cached_property
    def _direct(self) -> Compiled:
        return self._compiler.direct()

    @cached_property
    def _outline(self) -> Outline:
        return outline_of(self._direct.assembly, self._shard.mcpu)

    @cached_property
    def _untagged(self) -> Compiled | None:
        """A repair drops the tags that weaken fences, so ours must match a compile without them."""
        text, count = _MEMORY_TAG.subn("", self._shard.text)
        return self._compiler.for_text(text).direct() if count else None
