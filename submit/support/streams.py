"""Standard output and error that never raise, so that trouble with them cuts no work short."""

import errno
import io
import os
import select
import sys
from typing import Any


class GuardedStream(io.RawIOBase):
    """An output stream that, after its first error, discards all that it is given."""

    def __init__(self, descriptor: int) -> None:
        self.error: OSError | None = None
        self._descriptor = descriptor
        try:
            os.fstat(descriptor)
        except OSError:  # the next file to be opened would take its number
            os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)

    def write(self, data: Any) -> int:
        while self.error is None:
            try:
                return os.write(self._descriptor, data)
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError as error:
                self.error = error
        return memoryview(data).nbytes

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    @property
    def loss(self) -> str | None:
        """A reader that has left, as `head` does, has lost nothing that it wanted."""
        return self.error.strerror if self.error and self.error.errno != errno.EPIPE else None


def guard_streams() -> GuardedStream:
    """Guards standard output and standard error, and returns the guard of the first."""
    output = GuardedStream(1)
    sys.stdout = _as_text(output, getattr(sys.stdout, "encoding", None), output.isatty())
    sys.stderr = _as_text(GuardedStream(2), getattr(sys.stderr, "encoding", None), True)
    return output


def _as_text(raw: GuardedStream, encoding: str | None, by_line: bool) -> io.TextIOWrapper:
    buffer = io.BufferedWriter(raw)  # a name may not fit the terminal's encoding
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=by_line)
