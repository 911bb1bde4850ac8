"""The code that a module's own compiler made, as Triton, IREE and Julia leave it beside IR."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError, Unusable
from submit.inputs.code.includes import assembly_text
from submit.inputs.containers.unpack import unpack
from submit.inputs.content import map_file
from worker.code.code_object import CodeObject, read_assembly, read_code_object

_FINAL_IR: Final = (".llir", ".optimized.ll", ".optimized.bc", ".opt.ll")
_IR_NAME: Final = re.compile(r"(.*?)(?:\.llir|\.opt\.ll|\.optimized\.(?:ll|bc))(?:\.gz|\.zst)?")
_BY_PRODUCT: Final = re.compile(
    r"(.*?)\.(?:hsaco|amdgcn|rocmasm|asm|o|unopt\.ll|linked\.ll|linked\.bc)"
)
_ASSEMBLY: Final = (".amdgcn", ".rocmasm", ".asm")


def code_beside(ir: Path) -> Path | None:
    stem = _IR_NAME.fullmatch(ir.name)
    files = [ir.with_name(stem[1] + suffix) for suffix in (*_ASSEMBLY, ".hsaco")] if stem else []
    return next(filter(Path.is_file, files), None)


def is_by_product(file: Path) -> bool:
    """Whether it is an earlier or a later form of some IR beside it."""
    stem = _BY_PRODUCT.fullmatch(file.name)
    return stem is not None and any(file.with_name(stem[1] + end).exists() for end in _FINAL_IR)


def read_own_code(file: Path) -> list[CodeObject]:
    """The code objects in a file that a compiler left beside its IR. Raises InputError."""
    try:
        with file.open("rb") as stream:
            data = map_file(stream)
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    if file.suffix in _ASSEMBLY:
        with suppress(Unusable):
            return [read_assembly(assembly_text(data[:], file))]
    return [read_code_object(each.data) for each in unpack(data) if each.form == "code-object"]
