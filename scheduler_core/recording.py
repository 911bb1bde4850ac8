"""What `gcnsched record` stores: each kernel's launches, as the program made them.

Stored recordings must open in every later release: add fields with defaults, and never rename one.
"""

from itertools import pairwise
from math import prod
from typing import Final

from msgspec import Struct

from scheduler_core.target.module_target import Launch, LaunchData, Shape

FORMAT: Final = 1

_MOST_WORK_ITEMS: Final = 1024  # of a group
_MOST_ARGUMENT_BYTES: Final = 1 << 20
_ADDRESS_LIMIT: Final = 1 << 64


class RecordedLaunch(Struct, frozen=True, kw_only=True):
    """The launches of a kernel that are alike in all of this.

    A real address differs from run to run, so every pointer in `arguments` and `memory` is
    rewritten: `scheduler_core.target.addresses` says where each buffer is taken to be.
    """

    count: int  # 0 for a launch that only an autotuner tried
    grid: Shape  # in work-groups
    workgroup: Shape
    dynamic_lds_bytes: int = 0
    arguments: tuple[bytes, ...] = ()  # the explicit ones, in order
    # By their address, the runs of bytes that decided a branch or an address.
    memory: tuple[tuple[int, bytes], ...] = ()
    heavy_groups: tuple[tuple[Shape, int], ...] = ()  # as in `LaunchData`

    def __post_init__(self) -> None:
        """Raises ValueError for what no program can have launched."""
        if not 0 <= self.count < 1 << 63:
            raise ValueError(f"a count of {self.count}")
        if not all(0 < each < 1 << 32 for each in self.grid):
            raise ValueError(f"a grid of {self.grid}")
        if min(self.workgroup) < 1 or prod(self.workgroup) > _MOST_WORK_ITEMS:
            raise ValueError(f"a work-group of {self.workgroup}")
        if not 0 <= self.dynamic_lds_bytes < 1 << 32:
            raise ValueError(f"{self.dynamic_lds_bytes} bytes of LDS")
        if sum(map(len, self.arguments)) > _MOST_ARGUMENT_BYTES:
            raise ValueError(f"over {_MOST_ARGUMENT_BYTES} bytes of arguments")
        for group, count in self.heavy_groups:
            is_inside = all(0 <= at < size for at, size in zip(group, self.grid, strict=True))
            if not (is_inside and 0 < count <= prod(self.grid)):
                raise ValueError(f"{count} heavy groups at {group}")
        for (address, run), (end, _) in pairwise([*sorted(self.memory), (_ADDRESS_LIMIT, b"")]):
            if address < 0 or not 0 < len(run) <= end - address:
                raise ValueError(f"the memory at {address:#x} is empty, or overlaps what follows")

    def as_launch(self) -> Launch:
        data = LaunchData(self.arguments, self.memory, self.heavy_groups)
        return Launch(self.dynamic_lds_bytes, self.workgroup, self.grid, data=data)


class RecordedKernel(Struct, frozen=True, kw_only=True):
    name: str  # its symbol
    gpu: str  # such as gfx942
    configuration: str = ""  # of a Triton kernel, since its versions share a name
    argument_kinds: tuple[str, ...] = ()  # such as global_buffer, for each explicit argument
    # The offsets of the words in its structs that its code did not use. Those may be padding, and
    # so are stored as zeros.
    unused_words: tuple[int, ...] = ()
    launches: tuple[RecordedLaunch, ...] = ()


class Recording(Struct, frozen=True, kw_only=True):
    is_dry_run: bool = False
    kernels: tuple[RecordedKernel, ...] = ()
