"""The instructions of built kernels, which only their times need."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from scheduler_core.errors import InputError
from scheduler_core.results import Listing
from scheduler_core.target.abi import KernelAbi
from scheduler_core.text import code_bytes
from worker.code.code_object import BuiltKernel, CodeObject, abis_of
from worker.code.disassembly import disassembled
from worker.code.listing import listings_in, needs_assembler
from worker.listings import listing_of
from worker.llvm.discovery import find_tool
from worker.process.child_process import run_program
from worker.process.diagnose import diagnose
from worker.protocol import Job


class KernelCode(NamedTuple):
    listing: str
    abi: KernelAbi
    has_inline_assembly: bool  # somewhere in its file

    def packed(self, kernel: BuiltKernel) -> Listing:
        return listing_of(self.listing, kernel.target.wave_size)

    def fault(self, kernel: BuiltKernel, llvm_version: str) -> str | None:
        """A missing wait or wait state. Only code that is prone to those is read for them."""
        from scheduler_core.final_code.assembly_file import FinalCode, is_delicate

        if not (self.has_inline_assembly or is_delicate(self.listing)):
            return None
        whose = f"the code of LLVM {llvm_version} itself" if llvm_version else "its compiler's code"
        return FinalCode(self.listing, kernel.target).fault(whose)

    def fingerprint(self) -> str:
        """Of its mnemonics, so that a new name or label leaves it alone."""
        mnemonics = " ".join(re.findall(r"^\t(\w+)", self.listing, re.MULTILINE))
        return hashlib.blake2b(code_bytes(mnemonics), digest_size=8).hexdigest()


class CodeReader(NamedTuple):
    llc: Path | None = None  # LLVM's other tools are looked for beside it first
    seconds: float = Job().time_limit_seconds

    def read(self, part: CodeObject, kernels: Collection[BuiltKernel]) -> dict[str, KernelCode]:
        """By name, for those of the kernels whose code can be read. Raises InputError."""
        if isinstance(part.code, str):
            text = self._expanded(part.code, part.target_id)
            listings = listings_in(text, {each.metadata.name for each in part.kernels})
        else:
            text, listings, objdump = "", {}, self._tool("llvm-objdump")
            for size in {each.target.wave_size for each in kernels}:
                sizes = {k.metadata.name: k.size for k in kernels if k.target.wave_size == size}
                listings |= disassembled(objdump, part.code or b"", sizes, size, self.seconds)
        abis = abis_of(text or part.code or b"")
        is_inline = isinstance(part.code, str) and "#ASMSTART" in part.code
        return {
            n: KernelCode(e, abis[n], is_inline) for n, e in listings.items() if e and n in abis
        }

    def _expanded(self, text: str, target_id: str) -> str:
        if not needs_assembler(text):
            return text
        mcpu, *features = target_id.split(":")
        command = [str(self._tool("llvm-mc")), "-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}"]
        command += [f"-mattr={feature[-1]}{feature[:-1]}" for feature in features]
        try:
            done = run_program(command, code_bytes(text), seconds=self.seconds)
        except (TimeoutError, OSError) as error:
            raise InputError(f"llvm-mc: {error}") from None
        if done.status != 0:
            raise InputError(diagnose("llvm-mc", done.status, done.stderr)[0])
        return done.stdout

    def _tool(self, name: str) -> Path:
        tool = find_tool(name, self.llc)
        if tool is None:
            raise InputError(f"that needs {name}, which is not on PATH; install llvm-22")
        return tool
