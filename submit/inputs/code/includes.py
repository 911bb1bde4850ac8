"""Puts the files that assembly includes into its text.

A task must be self-contained: a worker does not have those files, and the cache must notice when
one of them changes.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from submit.inputs.content import as_unix_text

_INCLUDE: Final = re.compile(
    r'^[ \t]*\.include[ \t]+"([^"\n\0\\]+)".*$', re.MULTILINE | re.IGNORECASE
)
_MOST_INCLUDES: Final = 1000
_MOST_BYTES: Final = 256 << 20


def assembly_text(data: bytes, file: Path | None) -> str:
    """The text of assembly with all that it includes. Raises InputError or OSError.

    An included file is looked for beside `file`, and then in the working directory.
    """
    folders = [file.parent, Path()] if file else [Path()]
    return _Includer(folders).expand(as_unix_text(data, "replace"), ())


class _Includer:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._includes = 0
        self._bytes = 0

    def expand(self, text: str, open_files: tuple[Path, ...]) -> str:
        return _INCLUDE.sub(lambda line: self._content(line[1], open_files), text)

    def _content(self, name: str, open_files: tuple[Path, ...]) -> str:
        """Trouble is left to the assembler, since a condition may well skip this line."""
        path = next((f / name for f in self._folders if (f / name).is_file()), None)
        if path is None:
            return f'.error "the included file {name} is not there"'
        if path.resolve() in open_files:
            return f'.error "{name} includes itself"'
        self._includes += 1
        self._bytes += path.stat().st_size
        if self._includes > _MOST_INCLUDES or self._bytes > _MOST_BYTES:
            limits = f"{_MOST_INCLUDES} files or {_MOST_BYTES >> 20} MiB"
            raise InputError(f"it includes more than {limits}; submit its code object")
        text = as_unix_text(path.read_bytes(), "replace")
        return self.expand(text, (*open_files, path.resolve()))
