"""What llc's assembly and remarks say about each function."""

import re
from collections.abc import Callable
from functools import cache
from typing import Final

from msgspec import Struct

from scheduler_core.final_code.assembly_file import function_texts
from scheduler_core.final_code.expressions import Symbols
from scheduler_core.results import Allocated
from scheduler_core.target.processors import subtarget

REMARKS_FLAG: Final = "-pass-remarks-analysis=kernel-resource-usage"

_INFO_START: Final = re.compile(r"\n; (?:Kernel|Function) info:\n")
_INFO: Final = re.compile(r"^; (\w+): (.*?)(?: bytes/workgroup.*)?$", re.MULTILINE)
_DYNAMIC_STACK: Final = re.compile(r"\.amdhsa_uses_dynamic_stack (.*)")
_REMARK: Final = re.compile(
    r"^remark: .*?: +(Function Name|[SV]GPRs Spill|Occupancy)(?: \[.*\])?: (.*)$", re.MULTILINE
)


class CompiledFunction(Struct, frozen=True, kw_only=True):
    figures: Allocated
    assembly: str  # its part of the file, from its label to its resource comments


def read_functions(assembly: str, remarks: str, mcpu: str) -> dict[str, CompiledFunction]:
    symbols = cache(lambda: Symbols(assembly, subtarget(mcpu)))

    def number(text: str | None) -> int | None:
        if text is None:
            return None
        return int(text) if text.isdigit() else symbols().evaluate(text)

    remarked = _read_remarks(remarks)
    return {
        name: _read_function(text, remarked.get(name, {}), number)
        for name, text in function_texts(assembly).items()
    }


def _read_function(
    text: str, remarks: dict[str, int], number: Callable[[str | None], int | None]
) -> CompiledFunction:
    code, *comments = _INFO_START.split(text, maxsplit=1)
    info = dict(_INFO.findall("".join(comments)))
    # MIR may fail to mark a kernel as one. llc then gives its occupancy only in a remark.
    occupancy = info.get("Occupancy") or (
        str(waves) if (waves := remarks.get("Occupancy")) else None
    )
    plain = occupancy is None or occupancy.isdigit()
    directive = _DYNAMIC_STACK.search(code)
    dynamic = number(directive[1]) if directive else None
    figures = Allocated(
        occupancy=number(occupancy) if plain else None,
        resolved_occupancy=None if plain else number(occupancy),
        sgpr=number(info.get("TotalNumSgprs", info.get("NumSgprs"))),  # the latter to LLVM 19
        vgpr=number(info.get("NumVgprs")),
        agpr=number(info.get("NumAgprs")),
        vgpr_spills=remarks.get("VGPRs Spill"),
        sgpr_spills=remarks.get("SGPRs Spill"),
        scratch_bytes=number(info.get("ScratchSize")),
        lds_bytes=number(info.get("LDSByteSize")),
        dynamic_stack=None if dynamic is None else dynamic != 0,
    )
    return CompiledFunction(figures=figures, assembly=code)


def _read_remarks(remarks: str) -> dict[str, dict[str, int]]:
    """By function, the figures that are plain numbers."""
    figures: dict[str, dict[str, int]] = {}
    current: dict[str, int] = {}
    for label, value in _REMARK.findall(remarks):
        if label == "Function Name":
            current = figures[value] = {}
        elif value.isdigit():
            current[label] = int(value)
    return figures
