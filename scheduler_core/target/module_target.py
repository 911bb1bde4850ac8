"""What holds for the functions of a module, and is not written in it."""

from typing import NamedTuple


class ModuleTarget(NamedTuple):
    mcpu: str
    dynamic_lds_bytes: int = 0  # given at launch
    opt_level: int = 3  # of code generation, as in llc's -O3
    llvm_flags: tuple[str, ...] = ()  # that its build passes with -mllvm


class Launch(NamedTuple):
    """How one kernel is started. None leaves it to the module."""

    dynamic_lds_bytes: int | None = None
    workgroup_size: int | None = None
