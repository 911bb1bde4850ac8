"""The stored request, from which a run can be planned again later and in another directory."""

import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.inputs.builds.database import FILE_NAME
from submit.inputs.builds.source_file import SUFFIXES
from submit.inputs.files import STDIN, find_files
from submit.inputs.launches import LaunchRule
from submit.inputs.source import InputOptions
from submit.report import RunInfo
from submit.run.request import Request
from worker.llvm.program import find_program


class Submission(Struct, frozen=True, kw_only=True):
    """Paths are bytes, since they need not be UTF-8."""

    info: RunInfo
    inputs: tuple[bytes, ...]
    inputs_stamp: str | None
    mcpus: tuple[str, ...]
    function: str | None
    dynamic_lds_bytes: int | None
    optimise: bool
    llc: bytes | None
    use_cache: bool
    shard_cost: int | None
    opt_level: int | None = None
    route: Route | None = None
    launches: tuple[LaunchRule, ...] = ()
    compiler: bytes | None = None
    triton: bytes | None = None

    @classmethod
    def of(cls, request: Request, info: RunInfo) -> Self:
        """Records a request so that it can be resumed, under any PATH."""
        options = request.input_options
        inputs = [p if p == STDIN else os.path.abspath(p) for p in map(str, request.inputs)]
        return cls(
            info=info,
            inputs=tuple(map(os.fsencode, inputs)),
            inputs_stamp=_stamp(inputs),
            mcpus=options.mcpus,
            function=request.function,
            dynamic_lds_bytes=options.dynamic_lds_bytes,
            optimise=options.optimise,
            llc=_found(request.llc),
            compiler=_found(options.compiler),
            triton=_found(options.triton),
            use_cache=request.use_cache,
            shard_cost=request.shard_cost,
            opt_level=options.opt_level,
            route=request.route or ("plugin" if request.ships else None),
            launches=options.launches,
        )

    def request(self) -> Request:
        inputs = tuple(map(os.fsdecode, self.inputs))
        if self.inputs_stamp is None or self.inputs_stamp != _stamp(inputs):
            raise InputError(
                f"run {self.info.id} is incomplete: its client died while submitting, and its "
                "inputs cannot be read again as they were; submit again"
            )
        return Request(
            inputs=inputs,
            input_options=InputOptions(
                mcpus=self.mcpus,
                dynamic_lds_bytes=self.dynamic_lds_bytes,
                optimise=self.optimise,
                opt_level=self.opt_level,
                launches=self.launches,
                compiler=os.fsdecode(self.compiler) if self.compiler else None,
                triton=Path(os.fsdecode(self.triton)) if self.triton else None,
            ),
            function=self.function,
            job=self.info.options,
            llc=Path(os.fsdecode(self.llc)) if self.llc else None,
            use_cache=self.use_cache,
            shard_cost=self.shard_cost,
            route=self.route,
        )


def _found(name: str | Path | None) -> bytes | None:
    return os.fsencode(find_program(name)) if name else None


def _stamp(inputs: Sequence[str]) -> str | None:
    """A hash that changes when any input does. None for inputs that cannot be read twice."""
    stamp = hashlib.sha256()
    for file in find_files(inputs, errors=[]):
        try:
            status = file.path.stat() if file.path else None
        except OSError:
            return None
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        if file.name == FILE_NAME or (file.named and file.name.endswith(SUFFIXES)):
            return None  # its headers may have changed
        stamp.update(repr((file.path, status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()
