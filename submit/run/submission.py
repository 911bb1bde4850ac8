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

    @classmethod
    def of(cls, request: Request, info: RunInfo, llc: Path | None) -> Self:
        """Records a request so that it can be resumed.

        `llc` is the program that it was found to mean.
        """
        inputs = [p if p == STDIN else os.path.abspath(p) for p in map(str, request.inputs)]
        return cls(
            info=info,
            inputs=tuple(map(os.fsencode, inputs)),
            inputs_stamp=_stamp(inputs),
            mcpus=request.input_options.mcpus,
            function=request.function,
            dynamic_lds_bytes=request.input_options.dynamic_lds_bytes,
            optimise=request.input_options.optimise,
            llc=os.fsencode(llc) if llc and request.llc else None,
            use_cache=request.use_cache,
            shard_cost=request.shard_cost,
            opt_level=request.input_options.opt_level,
            route=request.route or ("plugin" if request.ships else None),
            launches=request.input_options.launches,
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
            ),
            function=self.function,
            job=self.info.options,
            llc=Path(os.fsdecode(self.llc)) if self.llc else None,
            use_cache=self.use_cache,
            shard_cost=self.shard_cost,
            route=self.route,
        )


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
