"""Runs a build's commands for their device IR, in parallel, and only where a source has changed."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Final, NamedTuple

import msgspec
from msgspec import Struct

from scheduler_core.errors import InputError
from submit.inputs.builds.database import Command
from submit.inputs.builds.device_jobs import DeviceJob, device_jobs, output_of, run_compiler
from submit.inputs.containers import Payload
from submit.support.cache import Cache
from submit.support.defaults import OPT_LEVELS
from worker.cache_entry import seal, unseal

_PREREQUISITE: Final = re.compile(rb"(?:\\.|[^\s\\])+")
# These act before code generation, so the IR has their effect.
_ON_IR: Final = re.compile(
    r"-+(?:amdgpu-(?:internalize-symbols|early-inline-all|function-calls)|amdhsa-code-object-version)"
)


class DeviceIr(NamedTuple):
    payload: Payload
    opt_level: int | None
    llvm_flags: list[str]  # from -mllvm
    built: Path | None  # the build's own object, if it is newer than all its sources


class _Entry(Struct):
    bitcode: bytes
    stamps: dict[bytes, tuple[int, int]]  # by each file that was read: its size and time


def compile_all(
    commands: Sequence[Command], gpus: Sequence[str], cache: Cache | None, jobs: int
) -> Iterator[list[DeviceIr] | InputError]:
    """For each command in turn. With `gpus`, only for those."""

    def attempt(command: Command) -> list[DeviceIr] | InputError:
        try:
            planned = device_jobs(command)
            wanted = [job for job in planned if set(job.values("-target-cpu")) & set(gpus)]
            return [_device_ir(command, job, cache) for job in (wanted if gpus else planned)]
        except InputError as error:
            return error

    with ThreadPool(jobs) as threads:  # unlike an executor, it does not outwait Ctrl-C
        yield from threads.imap(attempt, commands)


def _device_ir(command: Command, job: DeviceJob, cache: Cache | None) -> DeviceIr:
    key = "build1-" + hashlib.sha256(repr((command.directory, job)).encode()).hexdigest()
    stored = unseal(key, cache.get_many([key])[0]) if cache else None
    entry = msgspec.msgpack.decode(stored, type=_Entry) if stored else None
    if entry is None or any(_stamp(file) != stamp for file, stamp in entry.stamps.items()):
        started = time.time_ns()
        entry = _compile(command, job)
        if cache and _newest(entry) < started:  # else it may have changed while it was read
            cache.put_many({key: seal(key, msgspec.msgpack.encode(entry))})
    levels = [OPT_LEVELS.get(word[2:]) for word in job.arguments if word.startswith("-O")]
    output = output_of(command)
    is_fresh = output is not None and _stamp(os.fsencode(output))[1] >= _newest(entry)
    return DeviceIr(
        Payload(form="bitcode", data=entry.bitcode, prelink=job.is_prelink),
        opt_level=levels[-1] if levels else None,
        llvm_flags=[flag for flag in job.values("-mllvm") if not _ON_IR.match(flag)],
        built=output if is_fresh else None,
    )


def _compile(command: Command, job: DeviceJob) -> _Entry:
    with tempfile.TemporaryDirectory() as folder:
        bitcode, rule = Path(folder, "device.bc"), Path(folder, "device.d")
        outputs = ["-emit-llvm-bc", "-emit-llvm-uselists", "-o", str(bitcode)]
        outputs += ["-dependency-file", str(rule), "-MT", "device", "-sys-header-deps"]
        run_compiler([*job.arguments, *outputs], command.directory)
        first_rule = rule.read_bytes().replace(b"\\\n", b" ").partition(b"\n")[0]
        read = [_unescaped(word) for word in _PREREQUISITE.findall(first_rule)[1:]]
        read += map(os.fsencode, [job.arguments[0], *job.values("-mlink-builtin-bitcode")])
        files = [os.path.join(os.fsencode(command.directory), file) for file in read]
        return _Entry(bitcode.read_bytes(), {file: _stamp(file) for file in files})


def _unescaped(word: bytes) -> bytes:
    return re.sub(rb"\\([ #])", rb"\1", word).replace(b"$$", b"$")


def _newest(entry: _Entry) -> int:
    return max(modified for _, modified in entry.stamps.values())


def _stamp(file: bytes) -> tuple[int, int]:
    try:
        status = os.stat(file)
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns
