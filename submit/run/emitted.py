"""The folders of emitted MIR and assembly, as the results of one run fill them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from scheduler_core.options import STRATEGIES
from scheduler_core.versions import Versions
from submit.support.files import remove_under, write_under
from submit.support.names import short_name
from worker.protocol import ShardResult

_STEM: Final = rf"(?:[0-9]+(?:-[0-9]+)?|[0-9a-f]{{12}})\.(?:before|llvm|{'|'.join(STRATEGIES)})"
_MOST_NAMED: Final = 3


class EmittedFiles:
    def __init__(self, mir: Path | None, asm: Path | None) -> None:
        self._mir = mir
        self._asm = asm
        # By module and its folder: in how many shards each symbol is defined.
        self._definitions: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def save(self, result: ShardResult) -> None:
        """Afterwards a row names only files that were written."""
        for shard in result.emitted:
            if (shard.module, shard.folder) not in self._definitions:
                self._remove_earlier_run(shard.folder)
            self._definitions[shard.module, shard.folder].update(shard.unique_symbols)
        wanted: dict[str, Path] = {}
        withheld = {r.mir.after for r in result.rows if r.mir and Versions(r).has_unsafe_mir}
        for row in result.rows:
            if row.mir and self._mir and row.mir.after not in withheld:
                paths = filter(None, (row.mir.before, row.mir.after, row.mir.llvm))
                wanted |= dict.fromkeys(paths, self._mir)
            else:
                row.mir = None
            if row.asm and self._asm:
                wanted[row.asm] = self._asm
            else:
                row.asm = None
        for path, folder in wanted.items():
            write_under(folder, path, result.files[path])

    def warnings(self) -> Iterator[str]:
        if not (self._mir or self._asm):
            return
        for (module, folder), counts in sorted(self._definitions.items()):
            if repeated := sorted(short_name(name) for name, count in counts.items() if count > 1):
                more = len(repeated) - _MOST_NAMED
                names = ", ".join(repeated[:_MOST_NAMED]) + (f" and {more} more" * (more > 0))
                yield (
                    f"{module}: do not link the shards in {folder}: "
                    f"more than one has its own copy of {names}"
                )

    def _remove_earlier_run(self, module_folder: str) -> None:
        """Removes a module's old files, which may be cut otherwise, or may now be withheld."""
        for folder, suffix in ((self._mir, "mir"), (self._asm, "s")):
            if folder:
                remove_under(folder, module_folder, re.compile(rf"{_STEM}\.{suffix}"))
