"""The hook by which Triton applies a schedule file."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gcnsched_triton.identity import FATE_KEY, HALF, ir_half, options_of
from scheduler_core.schedule_file import APPLIED_VARIABLE, FORMAT, orders_in, read_schedules

_CURE = "refresh the file with `gcnsched submit CACHE --emit-schedules FILE`"

_Stage = Callable[[str, dict[str, Any]], str]


def install(file: str | os.PathLike[str]) -> None:
    """Makes Triton in this process apply a schedule file, in place of any installed before.

    Kernels that the file has no order for compile as usual. Raises ValueError for a bad file.
    """
    import triton

    runtime = getattr(getattr(triton, "knobs", None), "runtime", None)
    hook = _Hook(Path(file))
    if runtime is not None and hasattr(runtime, "add_stages_inspection_hook"):
        earlier = runtime.add_stages_inspection_hook
        hook.earlier = earlier.earlier if isinstance(earlier, _Hook) else earlier
        runtime.add_stages_inspection_hook = hook


class _Hook:
    """It holds nothing that changes, so threads may share it."""

    def __init__(self, file: Path) -> None:
        self.earlier: Callable[..., Any] | None = None
        lines = orders_in(read_schedules(file))
        # With the format in the key, no cache serves code that an earlier release left unchecked.
        content = "\n".join([str(FORMAT), *(line.schedule for line in lines)])
        self._digest = hashlib.sha256(content.encode()).hexdigest()
        self._steps: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by both halves
        for line in lines:
            self._steps[line.key[:-HALF]][line.key[-HALF:]] = line.steps

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        """Triton asks with no arguments for its caches' keys, and with them to edit its stages."""
        if not arguments:
            key, digest = self.earlier() if self.earlier else ("", "")
            return f"{key}-gcnsched-{self._digest}", f"{digest}{self._digest}"
        stages = arguments[1]
        usual = stages.get("amdgcn")
        if self.earlier:
            self.earlier(*arguments)
        if usual is not None and stages.get("amdgcn") is usual:  # else the earlier hook decides
            stages["amdgcn"] = partial(self._make_assembly, usual)
        return None

    def _make_assembly(self, usual: _Stage, ir: str, metadata: dict[str, Any]) -> str:
        ordinary = usual(ir, metadata)
        try:
            options, name, arch = options_of(metadata), metadata["name"], metadata["arch"]
        except KeyError:  # a Triton that we do not know
            return ordinary
        start = f"{name} {arch} {ir_half(ir, options)}"
        if start not in self._steps:
            return ordinary
        try:
            from gcnsched_triton.replay import scheduled_assembly

            assembly = scheduled_assembly(ir, options, arch, self._steps[start], ordinary)
        except Exception as error:  # no fault of ours may stop the user's program
            metadata[FATE_KEY] = "refused"
            message = f"gcnsched: {name} keeps Triton's schedule: {error}; {_CURE}"
            warnings.warn(message, stacklevel=1)
            return ordinary
        metadata[FATE_KEY] = "applied"
        if log := os.environ.get(APPLIED_VARIABLE):
            with open(log, "a") as file:
                file.writelines(f"{start}{half}\n" for half in self._steps[start])
        return assembly
