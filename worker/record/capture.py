"""Takes down one launch: its arguments, the memory that decides, and what it may write."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.execution.image import LiveMemory
from scheduler_core.execution.sample import Sample
from scheduler_core.execution.steps import READS
from scheduler_core.execution.stored_pointers import StoredPointers
from scheduler_core.launch.execution import Execution
from scheduler_core.recording import RecordedLaunch
from scheduler_core.results import Allocated
from scheduler_core.target.abi import Argument
from scheduler_core.target.addresses import variable_address
from scheduler_core.target.module_target import Launch, Shape
from worker.code.code_object import BuiltKernel, abis_of, read_assembly, read_code_object
from worker.code.elf import ElfFile
from worker.code.kernel_code import CodeReader, KernelCode
from worker.code.rows import figures_of, limits_of
from worker.record.deciding_memory import with_deciding_memory
from worker.record.relocation import DeviceMemory, Relocation

__all__ = ["Captured", "DeviceMemory", "RecordedCode"]


class Captured(NamedTuple):
    launch: RecordedLaunch  # with a count of 1
    written: tuple[int, ...]  # the starts of the allocations that the kernel may write
    watched: tuple[tuple[int, int], ...]  # the real address and the size of each run of `memory`
    unread: str = ""  # why the kernel's code could not be read, so that no memory is kept


class RecordedCode:
    """The kernels of a code object, or of assembly. Each is read when it is first launched."""

    def __init__(self, code: bytes | str, gpu: str) -> None:
        """Raises InputError."""
        if isinstance(code, str):
            self._part = read_assembly(code, gpu)
        else:
            self._part = replace(read_code_object(code), code=code)
        self._kernels = {each.metadata.name: each for each in self._part.kernels}
        self._codes: dict[str, KernelCode | str] = {}  # or why it cannot be read
        self._arguments: dict[str, tuple[Argument, ...]] = {}
        self._stored_pointers: dict[str, StoredPointers] = {}
        self.names = frozenset(self._kernels)

    def explicit_arguments(self, name: str) -> tuple[Argument, ...]:
        """Raises InputError."""
        if name not in self._arguments:
            if isinstance(self._part.code, bytes):
                abi = abis_of([self._kernels[name]], ElfFile(self._part.code))[name]
            elif isinstance(code := self.code_of(name), str):
                raise InputError(code)
            else:
                abi = code.abi
            self._arguments[name] = abi.explicit_arguments()
        return self._arguments[name]

    def capture(
        self,
        name: str,
        grid: Shape,
        workgroup: Shape,
        dynamic_lds_bytes: int,
        arguments: Sequence[bytes],
        memory: DeviceMemory,
    ) -> Captured:
        """`arguments` have the sizes of `explicit_arguments`. Raises InputError."""
        relocation = Relocation(memory)
        layout = zip(self.explicit_arguments(name), arguments, strict=True)
        launch = RecordedLaunch(
            count=1,
            grid=grid,
            workgroup=workgroup,
            dynamic_lds_bytes=dynamic_lds_bytes,
            arguments=tuple(relocation.argument(each, data) for each, data in layout),
        )
        code = self.code_of(name)
        if isinstance(code, str):
            written = _allocations(relocation, list(relocation.pointers.values()))
            return Captured(launch, written, (), code)
        execute = partial(self._execute, name, code)
        launch, sample = with_deciding_memory(execute, launch, relocation.word)
        return Captured(
            launch,
            _allocations(relocation, self._stored_addresses(name, sample, relocation)),
            tuple((relocation.real_address(address), len(data)) for address, data in launch.memory),
        )

    def figures(self, name: str, launch: Launch) -> Allocated | str:
        """With the time of that launch; or why its code cannot be read."""
        code = self.code_of(name)
        return code if isinstance(code, str) else self._execute(name, code, launch).figures()

    def kernel(self, name: str) -> BuiltKernel:
        return self._kernels[name]

    def code_of(self, name: str) -> KernelCode | str:
        """Its code, or why that cannot be read."""
        if name not in self._codes:
            try:
                found = CodeReader().read(self._part, [self._kernels[name]]).get(name)
                self._codes[name] = found or "it has instructions that LLVM does not know"
            except InputError as error:
                self._codes[name] = str(error)
        return self._codes[name]

    def _execute(
        self, name: str, code: KernelCode, launch: Launch, live: LiveMemory | None = None
    ) -> Execution:
        kernel = self._kernels[name]
        limits = limits_of(kernel, launch, 0)
        figures = figures_of(kernel, limits)
        return Execution(code.with_callees, figures, limits, code.abi, launch, live)

    def _stored_addresses(self, name: str, sample: Sample, relocation: Relocation) -> list[int]:
        """An address in each buffer that the kernel may write."""
        if name not in self._stored_pointers:
            self._stored_pointers[name] = StoredPointers(sample.code, sample.dispatch)
        may_store_through = self._stored_pointers[name].may_store_through
        variables = self._stored_pointers[name].stored_variables()
        relocation.add_variables(variables)
        # Only a run shows the stores through pointers that come from memory.
        accesses = [access for trace in sample.traces for access in trace.accesses]
        return [
            *(each for offset, each in relocation.pointers.items() if may_store_through(offset)),
            *map(variable_address, variables),
            *(access.address for access in accesses if access.step.code != READS),
        ]


def _allocations(relocation: Relocation, addresses: list[int]) -> tuple[int, ...]:
    starts = {relocation.allocation_of(address) for address in addresses}
    return tuple(sorted(start for start in starts if start is not None))
