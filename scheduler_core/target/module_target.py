"""What holds for the functions of a module, and is not written in it."""

from math import prod
from typing import NamedTuple


class ModuleTarget(NamedTuple):
    mcpu: str
    dynamic_lds_bytes: int = 0  # given at launch
    opt_level: int = 3  # of code generation, as in llc's -O3
    llvm_flags: tuple[str, ...] = ()  # that its build passes with -mllvm
    triton: str = ""  # the kernel's options as JSON, if Triton's own LLVM compiles it


Shape = tuple[int, int, int]


class LaunchData(NamedTuple):
    """What a recording knows of the values that a kernel reads."""

    arguments: tuple[bytes, ...]  # the explicit ones, in order
    memory: tuple[tuple[int, bytes], ...] = ()  # runs of bytes, by their address
    # Groups to which that memory gives far more work than the rest, each with how many are like it.
    heavy_groups: tuple[tuple[Shape, int], ...] = ()


class Launch(NamedTuple):
    """How one kernel is started. None leaves it to the module, or to a default."""

    dynamic_lds_bytes: int | None = None
    workgroup: Shape | None = None
    grid: Shape | None = None  # in work-groups
    arguments: tuple[int | float | None, ...] = ()  # the explicit ones
    all_lds_bytes: int | None = None  # as a trace has them, with the static ones
    data: LaunchData | None = None  # a number in `arguments` goes before its bytes here

    def dynamic_lds(self, static_bytes: int, usual_bytes: int) -> int:
        if self.dynamic_lds_bytes is not None:
            return self.dynamic_lds_bytes
        traced = self.all_lds_bytes
        return usual_bytes if traced is None or usual_bytes else max(traced - static_bytes, 0)

    @property
    def workgroup_size(self) -> int | None:
        return prod(self.workgroup) if self.workgroup else None
