"""The names by which `stages/clocks.py` still reads a kernel's descriptor and metadata."""

from scheduler_core.asm.descriptor import Descriptor, descriptor_of_fields
from scheduler_core.asm.expressions import constant_value
from scheduler_core.asm.file import descriptor_fields, known_fields
from scheduler_core.asm.metadata import KernelWithArguments
from worker.llvm.assembly import kernel_metadata

Signature = KernelWithArguments
signatures_in = kernel_metadata
abi_of = KernelWithArguments.abi_with


def descriptors_in(function: str) -> dict[str, Descriptor]:
    fields = descriptor_fields(function)
    return {"": descriptor_of_fields(known_fields(fields, constant_value))} if fields else {}
