"""The assembly of one compile, with each function read when it is first asked for."""

import re
from typing import Final, final

from scheduler_core.asm.file import function_texts
from scheduler_core.asm.function import inline_assembly_in
from scheduler_core.final_code.code import Code
from scheduler_core.final_code.hazards import first_hazard
from scheduler_core.final_code.outline import Outline, outline_of
from scheduler_core.final_code.waits import Waits
from scheduler_core.target.processors import Subtarget, subtarget

_COPY_TO_LDS: Final = re.compile(r"_load_\w*lds_| lds\b")


def is_delicate(assembly: str) -> bool:
    """Whether it has inline assembly or copies to LDS, around which LLVM itself makes faults."""
    has_copies = "lds" in assembly and _COPY_TO_LDS.search(assembly) is not None
    return has_copies or bool(inline_assembly_in(assembly))


@final
class FinalCode:
    """One function, with what can be told of it alone."""

    def __init__(self, assembly: str, target: Subtarget) -> None:
        self.code = Code(assembly, target)
        self.waits = Waits(self.code)
        self._hazard = first_hazard(self.code)

    def fault(self, whose: str) -> str | None:
        """Why the hardware would compute wrong results with it, as a clause."""
        if self.waits.early_use:
            return f"a register is read before its wait in {whose}: {self.waits.early_use}"
        return self._hazard and f"wait states are missing in {whose}: {self._hazard}"


@final
class AssemblyFile:
    """`compiler` names the one that made it without us. For our code it is empty."""

    def __init__(self, assembly: str, mcpu: str, compiler: str = "") -> None:
        self.texts = function_texts(assembly)
        self._assembly = assembly
        self._mcpu = mcpu
        self._whose = f"the code of LLVM itself ({compiler})" if compiler else "the new code"
        self._functions: dict[str, FinalCode] = {}
        self._outline: Outline | None = None

    def function(self, name: str) -> FinalCode | None:
        if name in self.texts and name not in self._functions:
            self._functions[name] = FinalCode(self.texts[name], self.target(name))
        return self._functions.get(name)

    def fault_of(self, name: str) -> str | None:
        function = self.function(name)
        return function.fault(self._whose) if function else None

    def target(self, name: str) -> Subtarget:
        """A function that is no kernel has the wave size of the kernels beside it."""
        text = self.texts[name] if ".amdhsa_kernel" in self.texts[name] else self._assembly
        is_wide = ".amdhsa_wavefront_size32 0" in text
        return subtarget(self._mcpu, "+wavefrontsize64" if is_wide else "")

    def outline(self) -> Outline:
        if self._outline is None:
            self._outline = outline_of(self._assembly, self._mcpu)
        return self._outline
