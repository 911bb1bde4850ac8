"""Reads a trace from the files and folders that a user names."""

import gzip
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Final, cast

from scheduler_core.errors import InputError
from submit.measured.events import read_json
from submit.measured.tables import NoTrace, read_csv, read_database
from submit.measured.tally import Tally
from submit.measured.trace import Trace

_NAME: Final = re.compile(
    r"(.*?)_?(?:kernel_trace|results)?\.(csv|db|json)(?:\.gz)?", re.IGNORECASE
)


def read_trace(paths: Sequence[Path]) -> Trace:
    """All of them as one. Raises InputError."""
    tally = Tally()
    for path in dict.fromkeys(paths):
        if path.is_dir():
            _read_folder(path, tally)
            continue
        _read_file(path, tally)
        agents = path.with_name(path.name.replace("kernel_trace", "agent_info"))
        if agents != path and agents.is_file():
            _first_trace([agents], tally)
    if kernels := tally.kernels():
        return Trace(kernels, tuple(sorted(tally.gpus)))
    raise InputError(f"{paths[0]}: the trace has no launch of a kernel that took any time")


def _read_folder(folder: Path, tally: Tally) -> None:
    """A profiler may write one process's launches in several formats, and they count once."""
    formats: defaultdict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in sorted(folder.rglob("*")):
        if (found := _NAME.fullmatch(file.name)) and file.is_file() and file.name[0] != ".":
            formats[file.parent, found[1]].append(file)
    found_any = [_first_trace(sorted(each, key=_preference), tally) for each in formats.values()]
    if not any(found_any):
        raise InputError(f"{folder}: the folder holds no trace of kernels")


def _preference(file: Path) -> int:
    return next(at for at, each in enumerate((".db", ".csv", ".json")) if each in file.name.lower())


def _first_trace(files: list[Path], tally: Tally) -> bool:
    for file in files:
        try:
            _read_file(file, tally)
            return True
        except NoTrace:
            continue
    return False


def _read_file(path: Path, tally: Tally) -> None:
    try:
        with ExitStack() as resources:
            stream: IO[bytes] = resources.enter_context(path.open("rb"))
            is_packed = _head(stream).startswith(b"\x1f\x8b")
            if is_packed:
                stream = cast(IO[bytes], resources.enter_context(gzip.open(stream)))
            head = _head(stream)
            if not head.strip():
                raise InputError("the file is empty")
            if head.startswith(b"SQLite format 3"):
                read_database(_unpacked(stream, resources) if is_packed else path, tally)
            elif head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
                read_json(stream, tally)
            else:
                read_csv(stream, tally)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: it is cut short or damaged: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(256)
    stream.seek(0)
    return head


def _unpacked(stream: IO[bytes], resources: ExitStack) -> Path:
    file = resources.enter_context(NamedTemporaryFile(prefix="gcnsched-"))  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.flush()
    return Path(file.name)
