"""A list of byte strings in a file, so that a large run costs no memory."""

import os
import tempfile
from collections.abc import Iterator
from typing import IO, Final

from scheduler_core.errors import InputError

_LENGTH_BYTES: Final = 8


class Spool:
    def __init__(self, file: IO[bytes] | None = None) -> None:
        """In a nameless file, or in `file`, after the whole entries at its position."""
        self._file = file or tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [self._file.tell()]
        size = os.fstat(self._file.fileno()).st_size
        while (end := self._end_of_next()) <= size:
            self._ends.append(self._file.seek(end))
        self._file.truncate(self._ends[-1])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> bytes:
        self._file.seek(self._ends[index] + _LENGTH_BYTES)
        return self._file.read(self.size_of(index))

    def __iter__(self) -> Iterator[bytes]:
        return (self[index] for index in range(len(self)))

    def size_of(self, index: int) -> int:
        return self._ends[index + 1] - self._ends[index] - _LENGTH_BYTES

    def append(self, data: bytes) -> None:
        try:
            self._file.seek(self._ends[-1])
            self._file.write(len(data).to_bytes(_LENGTH_BYTES))
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot keep the run on this disk: {error.strerror}") from None
        self._ends.append(self._file.tell())

    def close(self) -> None:
        self._file.close()

    def _end_of_next(self) -> int:
        return self._ends[-1] + _LENGTH_BYTES + int.from_bytes(self._file.read(_LENGTH_BYTES))
