"""Does to a kernel's IR what `__restrict__` on its pointers does, so that the gain can be tested.

Only the user knows whether the promise is true, so this is advice, and is never stored.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Final

from scheduler_core.ir.function import IrFunction, Parameter
from scheduler_core.ir.lexer import name_end, split_fields
from scheduler_core.ir.module import IrModule
from scheduler_core.ir.types import POINTER
from scheduler_core.target.module_target import Launch, LaunchData

_POINTER_BYTES: Final = 8


def pointers_to_restrict(kernel: IrFunction, launches: Iterable[Launch]) -> list[int]:
    """The positions of its pointers that lack the promise, and that no launch shows to break it."""
    parameters = kernel.parameters()
    pointers = [at for at, each in enumerate(parameters) if _points_to_a_buffer(each)]
    shared: set[int] = set()
    for launch in launches:
        given = launch.data.arguments if launch.data else ()
        addresses = {at: given[at] for at in pointers if at < len(given) and any(given[at])}
        uses = Counter(_possible_pointers(launch.data)) if launch.data else Counter[bytes]()
        shared |= {at for at, address in addresses.items() if uses[address] > 1}
    lacking = [at for at in pointers if "noalias" not in parameters[at].attributes]
    return [at for at in lacking if at not in shared] if len(pointers) > 1 else []


def with_restrict(text: str, name: str, positions: Collection[int]) -> str:
    module = IrModule(text)
    kernel = module.function(name)
    assert kernel is not None
    start, opening = kernel.entity.start, name_end(kernel.header, kernel.header.find("@"))
    fields = split_fields(kernel.header[opening + 1 : kernel.signature_end - 1])
    written = (
        " ".join([type, *["noalias"] * (at in positions), *rest])
        for at, (type, *rest) in enumerate(fields)
    )
    edit = start + opening + 1, start + kernel.signature_end - 1, ", ".join(written)
    return module.index.spliced([edit])


def _possible_pointers(data: LaunchData) -> Iterator[bytes]:
    """A kernel may also reach a buffer through a struct, or through a table in memory."""
    for address, run in [*((0, each) for each in data.arguments), *data.memory]:
        for at in range(-address % _POINTER_BYTES, len(run), _POINTER_BYTES):
            yield run[at : at + _POINTER_BYTES]


def _points_to_a_buffer(parameter: Parameter) -> bool:
    """A struct that is passed by value is a pointer too, but into the kernel's arguments."""
    is_struct = any(each.startswith(("byref", "byval")) for each in parameter.attributes)
    return parameter.type.kind == POINTER and not is_struct
