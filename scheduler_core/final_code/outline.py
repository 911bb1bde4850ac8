"""All of an assembly file that neither scheduling nor register allocation can change.

That is every directive and every key of the metadata, apart from those known to follow from
allocation. So a loss that nobody has thought of shows as a difference between two outlines.
"""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from scheduler_core.asm.block_yaml import load_yaml
from scheduler_core.asm.expressions import Symbols
from scheduler_core.asm.file import Directives
from scheduler_core.asm.statements import DIRECTIVE, LABEL
from scheduler_core.target.processors import subtarget

_RESOURCE: Final = re.compile(r'\.set "?(?:\.L)?(.*?)\.(\w+)"?, (.*)')
_DATA: Final = re.compile(r"\.(?:byte|short|long|quad|zero|ascii|asciz|fill|space)$")
_NUMBERED_LABEL: Final = re.compile(r"(?<=\.Lfunc_end)\d+|(?<=\.Lfunc_begin)\d+")
# Whether a loop is aligned depends on its size, and on gfx950 on its first instruction.
_OF_THE_CODE: Final = re.compile(r"\.(?:loc|file|cfi_\w+)\b|\.L.*:$|\.p2align\s+[0-7](?:, , \d+)?$")
_UNCOMPARED_SECTIONS: Final = (".debug_", ".stack_sizes")
_ALLOCATED: Final = frozenset(
    """
    accum_offset enable_private_segment inst_pref_size next_free_sgpr next_free_vgpr
    private_segment_fixed_size reserve_flat_scratch reserve_vcc
    system_sgpr_private_segment_wavefront_offset

    num_vgpr num_agpr numbered_sgpr private_seg_size uses_vcc uses_flat_scratch
    max_num_vgpr max_num_agpr max_num_sgpr

    agpr_count sgpr_count vgpr_count sgpr_spill_count vgpr_spill_count
    backend_stack_size scratch_en scratch_memory_size stack_frame_size_in_bytes
    dynamic_vgpr_saved_count

    enable_sgpr_private_segment_wave_byte_offset granulated_wavefront_sgpr_count
    granulated_workitem_vgpr_count wavefront_sgpr_count workitem_private_segment_byte_size
    workitem_vgpr_count
    """.split()  # noqa: SIM905
)
# The bits of a program's registers that hold its register counts and say that it has scratch.
_ALLOCATED_BITS: Final = {"PGM_RSRC1": 0x3FF, "PGM_RSRC2": 0x1}
# Mesa's section lists such registers by address. Those of scratch and spills hold nothing else.
_MESA_SECTION: Final = ".AMDGPU.config"
_MESA_ALLOCATED_BITS: Final = {
    **dict.fromkeys([0xB848, 0xB028, 0xB128, 0xB228, 0xB328, 0xB428, 0xB528], 0x3FF),
    0xB84C: 0x1,
    **dict.fromkeys([0xB860, 0x286E8, 0x4, 0x8], -1),
}


class Key(NamedTuple):
    symbol: str  # that it belongs to; empty for the whole file
    what: str


Outline = dict[Key, object]


def outline_of(assembly: str, mcpu: str) -> Outline:
    directives = Directives(assembly)
    reader = _Reader(Symbols(directives.symbols, subtarget(mcpu)))
    for statement in directives.statements:
        if statement.kind == DIRECTIVE:
            reader.read(statement.text)
        elif statement.kind == LABEL:
            reader.read(f"{statement.text}:")
    for document in directives.metadata:
        reader.read_metadata(load_yaml(document), Key("", "metadata "))
    return reader.outline


def outline_differences(expected: Outline, got: Outline) -> Iterator[tuple[str, str]]:
    """The symbol that each concerns, and a clause that describes it."""
    for key in expected | got:
        if key not in got:
            yield key.symbol, f"{key.what} is missing"
        elif key not in expected:
            yield key.symbol, f"{key.what} is new"
        elif got[key] != expected[key]:
            yield key.symbol, f"{key.what} is {got[key]}, not {expected[key]}"


class _Reader:
    def __init__(self, symbols: Symbols) -> None:
        self.outline: Outline = {}
        self._symbols = symbols
        self._section = ".text"
        self._label = ""  # the latest
        self._kernel = ""  # whose descriptor is being read
        self._data: list[str] = []
        self._mesa_registers: list[int] = []

    def read(self, statement: str) -> None:
        directive, operands = [*statement.split(maxsplit=1), ""][:2]
        in_code = self._section.startswith(".text")
        if directive in (".section", ".text", ".data", ".bss"):
            self._section = operands or directive
            if not self._section.startswith(_UNCOMPARED_SECTIONS):
                self.outline[Key("", f"section {self._section}")] = True
        elif self._section.startswith(_UNCOMPARED_SECTIONS) or (
            in_code and _OF_THE_CODE.match(statement)
        ):
            return
        elif self._section.startswith(_MESA_SECTION) and directive == ".long":
            self._read_mesa(operands)
        elif statement.endswith(":"):
            self._open(statement[:-1])
        elif directive == ".amdhsa_kernel":
            self._kernel = operands.strip('"')
        elif directive.startswith(".amdhsa_") and self._kernel:
            self._note(self._kernel, directive.removeprefix(".amdhsa_"), operands)
        elif operands.startswith("= "):
            self._note(self._label, directive, operands[2:])
        elif resource := _RESOURCE.fullmatch(statement):
            self._note(*resource.groups())
        else:
            self._read_other(statement, directive, in_code)

    def read_metadata(self, node: object, path: Key) -> None:
        if isinstance(node, dict):
            if ".symbol" in node:  # kernels come in the order of their code, which may change
                path = Key(node[".name"], "metadata ")
            for name, value in node.items():
                if name.removeprefix(".") not in _ALLOCATED:
                    self.read_metadata(value, Key(path.symbol, path.what + name))
        elif isinstance(node, list):
            for index, value in enumerate(node):
                self.read_metadata(value, Key(path.symbol, f"{path.what}[{index}]"))
        else:
            self.outline[path] = node
            for register, allocated in _ALLOCATED_BITS.items():
                if register in path.what:
                    self.outline[path] = self._masked(str(node), allocated)

    def _open(self, label: str) -> None:
        self._label, self._data = label, []
        self.outline[Key(label, f"the symbol {label}")] = self._section
        self.outline[Key(label, f"the data of {label}")] = self._data

    def _note(self, symbol: str, field: str, expression: str) -> None:
        if field not in _ALLOCATED:
            value = self._symbols.evaluate(expression)
            self.outline[Key(symbol, field)] = expression if value is None else value

    def _read_mesa(self, word: str) -> None:
        if not self._mesa_registers:
            self._mesa_registers.append(int(word))
            return
        address = self._mesa_registers.pop()
        value = self._masked(word, _MESA_ALLOCATED_BITS.get(address, 0))
        self.outline[Key("", f"the value {value} of register {address:#x}")] = True

    def _read_other(self, statement: str, directive: str, in_code: bool) -> None:
        if directive == ".end_amdhsa_kernel":
            self._kernel = ""
        elif not in_code and _DATA.match(directive):
            self._data.append(statement)
        else:
            self.outline[Key("", " ".join(_NUMBERED_LABEL.sub("", statement).split()))] = True

    def _masked(self, expression: str, allocated: int) -> str:
        value = self._symbols.evaluate(expression)
        return expression if value is None else hex(value & ~allocated)
