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


class Launch(NamedTuple):
    """How one kernel is started. None leaves it to the module, or to a default."""

    dynamic_lds_bytes: int | None = None
    workgroup: Shape | None = None
    grid: Shape | None = None  # in work-groups
    arguments: tuple[int | float | None, ...] = ()  # the explicit ones

    @property
    def workgroup_size(self) -> int | None:
        return prod(self.workgroup) if self.workgroup else None
