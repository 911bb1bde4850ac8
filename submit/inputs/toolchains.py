"""Which LLVM compiles each module of a run: the one that made it, wherever that can be found."""

import re
import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.inputs.source import InputOptions
from worker.code.code_object import newest_version
from worker.llvm.clang import Clang
from worker.llvm.discovery import find_clang, find_toolchain, open_program
from worker.llvm.flags import check_llc_flags
from worker.llvm.program import Program, find_program, identify
from worker.llvm.toolchain import Embedded, Llc, Toolchain, release_of
from worker.llvm.triton import Triton
from worker.protocol import Job

_PRODUCER: Final = re.compile(rb"clang version (\d+\.\d+\.\d+(?:git)?)")


class Toolchains:
    """Chooses among them. `--llc` overrules all, and `--compiler` says what has made IR."""

    def __init__(
        self,
        job: Job,
        llc: Path | None = None,
        compiler: str | None = None,
        triton: Path | None = None,
        *,
        usual: Toolchain | None = None,
        allows_triton: bool = True,
    ) -> None:
        """With `usual`, that serves for every compiler of its own release, as a cluster's must."""
        self.warnings: dict[str, None] = {}  # that answers are about another compiler
        self._job = job
        self._llc = llc
        self._compiler = compiler
        self._python = triton
        self._given = usual
        self._allows_triton = allows_triton and not (llc or job.llc_args or job.mfma_shadow)
        self._of_compiler: Callable[[Program], Toolchain] = cache(self._choose_for_compiler)
        self._of_version: Callable[[str], Toolchain] = cache(self._choose_for_version)
        if llc:
            _ = self.usual  # a bad one is refused before any input is read
        if triton:
            _ = self._triton

    @classmethod
    def as_asked(
        cls,
        job: Job,
        options: InputOptions,
        llc: Path | None,
        route: Route | None,
        usual: Toolchain | None = None,
    ) -> "Toolchains":
        """Whoever names a route wants one of ours, and not Triton's."""
        return cls(
            job, llc, options.compiler, options.triton, usual=usual, allows_triton=route is None
        )

    @classmethod
    def only(cls, toolchain: Toolchain) -> "Toolchains":
        toolchains = cls(Job(), Path("given"), usual=toolchain)
        toolchains._named = None
        return toolchains

    @cached_property
    def usual(self) -> Toolchain:
        """For a module whose maker is unknown or not at hand. Raises InputError."""
        if self._given:
            return self._given
        named = self._named if self._llc else None
        toolchain = open_program(named) if named else find_toolchain(None, self._job.needs_llc)
        if isinstance(toolchain, Llc):
            check_llc_flags(toolchain, self._job.llc_args)
        return toolchain

    @cached_property
    def for_built_code(self) -> Toolchain:
        """The one beside which a disassembler is looked for first. Built code needs no llc."""
        try:
            return self.usual
        except InputError:
            return Embedded()

    @property
    def flags_for_ir(self) -> tuple[str, ...]:
        """The flags for LLVM that the named clang's launcher adds. We run that clang without it."""
        return self._named.flags if self._named and self._named.kind == "clang" else ()

    @property
    def flags_for_all(self) -> tuple[str, ...]:
        """Those that the modules of a build or of Triton get too."""
        return self.flags_for_ir if self._llc else ()

    @property
    def names_lld(self) -> bool:
        return self._named is not None and self._named.kind == "lld"

    def of_compiler(self, clang: Program) -> Toolchain:
        return self.usual if self._llc else self._of_compiler(clang)

    def of_ir(self, data: bytes) -> Toolchain:
        """Linked libraries of bitcode name their clangs too, and none is newer than the last."""
        if self._llc:
            return self.usual
        if self._named:
            return self._of_compiler(self._named)
        version = newest_version(each.decode() for each in set(_PRODUCER.findall(data)))
        return self._of_version(version) if version else self.usual

    def of_triton(self, version: str) -> Toolchain:
        if not self._allows_triton:
            return self.usual
        triton = self._triton
        if triton and triton.description.triton == version and triton.description.resumes:
            return triton
        cure = "pass --triton with the Python that has it"
        if triton and triton.description.triton == version:
            cure = "its own LLVM can be used from Triton 3.7 on"
        whose = f"another LLVM than that of Triton {version}, which made the kernels"
        self.warnings[f"our schedules and estimates are for {whose}; {cure}"] = None
        return self.usual

    def close(self) -> None:
        if "usual" in self.__dict__:
            self.usual.close()

    @cached_property
    def _named(self) -> Program | None:
        """The program that the user has named for IR. Raises InputError."""
        name = self._llc or self._compiler
        return identify(find_program(name)) if name else None

    @cached_property
    def _triton(self) -> Triton | None:
        if self._python:
            triton = Triton(find_program(self._python))
            _ = triton.description
            return triton
        try:
            triton = Triton(Path(sys.executable))
            return triton if find_spec("triton") and triton.description else None
        except InputError:
            return None

    def _choose_for_compiler(self, program: Program) -> Toolchain:
        own = open_program(program)
        beside = own.own_llc if isinstance(own, Clang) else None
        candidates = [each for each in (own, beside) if each]
        if self._given and self._stands_for(self._given, candidates):
            return self._given
        for toolchain in candidates:
            if all(map(toolchain.takes, self._job.llc_args)):
                check_llc_flags(toolchain, self._job.llc_args)
                return toolchain
        if self._compiler:  # No other may answer, so this says which flag it refuses.
            check_llc_flags(own, self._job.llc_args)
        return self._other(own.version, "that does not take the flags of --llc-arg")

    def _choose_for_version(self, version: str) -> Toolchain:
        try:
            if release_of(version) and self.usual.release == release_of(version):
                return self.usual
        except InputError:  # this machine may have only its maker
            pass
        if found := find_clang(version):
            return self._of_compiler(found.program)
        return self._other(version, "name that clang with --compiler")

    def _other(self, version: str, cure: str) -> Toolchain:
        whose = f"LLVM {self.usual.version}, and not clang {version}, which made the IR"
        self.warnings[f"the answers are about {whose}; {cure}"] = None
        return self.usual

    def _stands_for(self, given: Toolchain, own: list[Llc]) -> bool:
        """Another build of the same release may answer, but not for one that the user has named."""
        if given.build in (each.build for each in own):
            return True
        return not self._compiler and own[0].release is not None and own[0].release == given.release
