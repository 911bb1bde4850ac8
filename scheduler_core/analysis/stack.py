"""The variables that a function keeps in scratch, as the `stack:` list of its MIR has them."""

import re
from typing import Final

from scheduler_core.analysis.findings import Place, StackObject
from scheduler_core.analysis.places import place_at, place_of
from scheduler_core.ir.body import Body
from scheduler_core.ir.function import IrFunction
from scheduler_core.ir.lexer import integer_literal
from scheduler_core.ir.metadata import Metadata, string_value
from scheduler_core.mir.function import Function
from scheduler_core.results import Stack

_LIST: Final = re.compile(r"\nstack: *\n((?: .*\n)+)")
_FIELD: Final = re.compile(r"([-\w]+): *(?:'([^']*)'|([^,}\s]+))")
_DEBUG_LOCATION: Final = re.compile(r"!dbg (![0-9]+)")
_MAKES_ADDRESS: Final = ("getelementptr", "select", "phi", "addrspacecast", "bitcast")
_ACCESSES: Final = ("load", "store")


def stack_of(function: Function) -> Stack | None:
    sizes = [_size(fields) for fields in _objects(function)]
    if not sizes:
        return None
    return Stack(private_bytes=sum([size or 0 for size in sizes]), dynamic=None in sizes)


def stack_objects(
    function: Function, metadata: Metadata, source: IrFunction | None
) -> list[StackObject]:
    """The largest first. `source` is the IR from which the function's instructions were chosen."""
    found = []
    arrays = _variable_indices(source.body(), metadata) if source and source.is_defined else []
    for fields in _objects(function):
        variable = metadata.fields(fields.get("debug-info-variable", ""))
        name = string_value(variable.get("name", "")) or fields.get("name") or None
        place = _declared(variable, metadata) or _first_use(
            function, metadata, fields.get("id", "")
        )
        # Instruction selection numbers the objects in the order of their allocas.
        number = integer_literal(fields.get("id", "")) or 0
        indices = tuple(arrays[number]) if 0 <= number < len(arrays) else ()
        found.append(
            StackObject(name=name, bytes=_size(fields), place=place, variable_indices=indices)
        )
    return sorted(found, key=lambda each: -(each.bytes or 0))


def _variable_indices(body: Body, metadata: Metadata) -> list[list[Place]]:
    """For each alloca, the places at which an address in it is made from a variable.

    In a loop LLVM turns an index into a pointer that moves, and only its accesses keep their lines.
    """
    found: list[list[Place]] = []
    array_of: dict[str, int] = {}  # by each pointer into one
    moving: set[str] = set()
    numbers = range(len(body.kinds))
    starts = {name for at in numbers if body.opcode(at) == "phi" for name in body.mentioned(at)}
    for number in numbers:
        opcode, place = body.opcode(number), None
        if opcode == "alloca":
            array_of[body.result(number)] = len(found)
            found.append([])
        names = body.mentioned(number) if opcode in _MAKES_ADDRESS + _ACCESSES else []
        pointer = next((name for name in names if name in array_of), None)
        if pointer is None:
            continue
        if opcode in _ACCESSES:
            place = _place_in_ir(body, number, metadata) if pointer in moving else None
        else:
            array_of[body.result(number)] = array_of[pointer]
            if opcode == "phi" or pointer in moving:
                moving.add(body.result(number))
            elif body.result(number) not in starts and _has_variable_index(body, number):
                place = _place_of_address(body, number, metadata)
        if place is not None and place not in found[array_of[pointer]]:
            found[array_of[pointer]].append(place)
    return found


def _has_variable_index(body: Body, number: int) -> bool:
    opcode, indices = body.opcode(number), body.instruction(number).operands[1:]
    return opcode == "select" or (
        opcode == "getelementptr" and any(each.value.startswith("%") for each in indices)
    )


def _place_of_address(body: Body, number: int, metadata: Metadata) -> Place | None:
    """An address that LLVM has moved or merged has no line, so its first use stands in.

    That use may be in a callee which was only handed the element. So it is taken no deeper in the
    calls than the index is computed.
    """
    if own := _place_in_ir(body, number, metadata):
        return own
    address, indices = body.result(number), body.mentioned(number)[1:]
    uses = (at for at in range(number + 1, len(body.kinds)) if address in body.mentioned(at))
    use = next(filter(None, (_place_in_ir(body, at, metadata) for at in uses)), None)
    if use is None:
        return None
    made = [_place_in_ir(body, at, metadata) for at in range(number) if body.result(at) in indices]
    depth = max([len(each.calls) for each in made if each], default=0)
    if depth >= len(use.calls):
        return use
    call, *callers = use.calls[len(use.calls) - depth - 1 :]
    file = call.file.removeprefix(f"{use.directory}/") if use.directory else call.file
    return Place(file=file, directory=use.directory, line=call.line, calls=tuple(callers))


def _place_in_ir(body: Body, number: int, metadata: Metadata) -> Place | None:
    location = _DEBUG_LOCATION.search(body.line(number))
    return place_at(metadata, location[1]) if location else None


def _objects(function: Function) -> list[dict[str, str]]:
    found = _LIST.search(function.document.key_text())
    entries = found[1].split(" - ")[1:] if found else []
    return [{key: one or other for key, one, other in _FIELD.findall(each)} for each in entries]


def _size(fields: dict[str, str]) -> int | None:
    is_variable = fields.get("type") == "variable-sized"
    return None if is_variable else integer_literal(fields.get("size", "")) or 0


def _declared(variable: dict[str, str], metadata: Metadata) -> Place | None:
    file, line = (
        metadata.fields(variable.get("file", "")),
        integer_literal(variable.get("line", "")),
    )
    if not (file and line):
        return None
    name, directory = (
        string_value(file.get("filename", "")),
        string_value(file.get("directory", "")),
    )
    return Place(file=name, directory=directory, line=line)


def _first_use(function: Function, metadata: Metadata, number: str) -> Place | None:
    reference = re.compile(rf"%stack\.{re.escape(number)}\b")
    for instruction in range(function.size()):
        if reference.search(function.line(instruction)):
            place = place_of(function, metadata, instruction)
            if place is not None:
                return place
    return None
