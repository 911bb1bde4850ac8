"""The link that makes a command's device code under LTO, changed to leave the IR that it compiles.

The old offload driver runs lld itself. The new one packs the bitcode, and has a wrapper run lld.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final, NamedTuple

from msgspec import Struct

from scheduler_core.errors import InputError
from worker.builds.plugin_links import schedules_behind
from worker.process.child_process import Finished

_FOLDER: Final = "\0folder"  # stands for the temporary one, which must not be in a cache's key
_INPUT: Final = f"{_FOLDER}/input.bc"
_PACKED: Final = f"{_FOLDER}/packed"
_OUTPUT: Final = f"{_FOLDER}/output"
_FOR_LLVM: Final = re.compile(r"(?:.*=)?-?-(?:plugin-opt|mllvm|offload-opt)=(-.*)")
_PLUGIN: Final = "--load-pass-plugin="


class Linked(Struct):
    partitions: list[bytes]  # the bitcode that code generation got
    code: bytes
    messages: str


class DeviceLink(NamedTuple):
    commands: list[list[str]]

    @property
    def llvm_flags(self) -> list[str]:
        return [found[1] for found in map(_FOR_LLVM.fullmatch, self.commands[-1]) if found]

    def without_plugin(self) -> "DeviceLink":
        def is_ours(word: str) -> bool:
            return bool(schedules_behind(word.partition(_PLUGIN)[2])) or word.endswith("=gcnsched")

        return DeviceLink([[word for word in line if not is_ours(word)] for line in self.commands])

    def with_remarks(self) -> "DeviceLink":
        return self._with("-mllvm=-pass-remarks=gcnsched")

    def run(self, bitcode: bytes, run_program: Callable[..., Finished]) -> Linked:
        """Raises InputError or OSError."""
        with TemporaryDirectory(prefix="gcnsched-") as folder:
            Path(_INPUT.replace(_FOLDER, folder)).write_bytes(bitcode)
            for line in self._with("--save-temps=precodegen").commands:
                words = [word.replace(_FOLDER, folder) for word in line]
                done = run_program(words, variables={"TMPDIR": folder})
            files = sorted(Path(folder).glob("*.precodegen.bc"))
            if not files:
                raise InputError("its linker has left no IR under --save-temps")
            code = Path(_OUTPUT.replace(_FOLDER, folder)).read_bytes()
            return Linked([each.read_bytes() for each in files], code, done.stdout + done.stderr)

    def _with(self, flag: str) -> "DeviceLink":
        *earlier, last = self.commands
        return DeviceLink([*earlier, [*last, f"--device-linker={flag}" if earlier else flag]])


def link_after(compile_line: list[str], planned: list[list[str]]) -> DeviceLink | None:
    """What the driver has planned for the bitcode of that line; None if this command links none."""
    bitcode = _output(compile_line)
    for line in planned:
        if bitcode in line and "lld" in os.path.basename(line[0]):
            return DeviceLink([_renamed(line, bitcode, _INPUT, _OUTPUT)])
        if any(word.startswith(f"--image=file={bitcode},") for word in line):
            own = [w for w in line if not w.startswith("--image=") or f"={bitcode}," in w]
            packed = _output(line)
            for wrapper in planned:
                if packed in wrapper and "linker-wrapper" in wrapper[0]:
                    pack = _renamed(own, bitcode, _INPUT, _PACKED)
                    return DeviceLink([pack, _renamed(wrapper, packed, _PACKED, _OUTPUT)])
    return None


def _output(line: list[str]) -> str:
    return line[line.index("-o") + 1] if "-o" in line[:-1] else "\0"


def _renamed(line: list[str], old_input: str, new_input: str, new_output: str) -> list[str]:
    output = _output(line)
    return [new_output if word == output else word.replace(old_input, new_input) for word in line]
