"""Which LLVM compiles each module of a run: the one that made it, wherever that can be found."""

import re
import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Final

from scheduler_core.errors import InputError
from scheduler_core.results import Route
from submit.inputs.code.code_object import newest_version
from submit.inputs.source import InputOptions
from worker.llvm.clang import Clang
from worker.llvm.discovery import find_clang, find_toolchain, open_program
from worker.llvm.flags import check_llc_flags
from worker.llvm.toolchain import Llc, Toolchain, release_of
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
        self._of_compiler: Callable[[str], Toolchain] = cache(self._choose_for_compiler)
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
        return cls(Job(), Path("given"), usual=toolchain)

    @cached_property
    def usual(self) -> Toolchain:
        """For a module whose maker is unknown or not at hand. Raises InputError."""
        if self._given:
            return self._given
        toolchain = find_toolchain(self._llc, self._job.needs_llc)
        if isinstance(toolchain, Llc):
            check_llc_flags(toolchain, self._job.llc_args)
        return toolchain

    def of_compiler(self, clang: str) -> Toolchain:
        return self.usual if self._llc else self._of_compiler(clang)

    def of_ir(self, data: bytes) -> Toolchain:
        """Linked libraries of bitcode name their clangs too, and none is newer than the last."""
        if self._llc:
            return self.usual
        if self._compiler:
            return self._of_compiler(which(self._compiler) or self._compiler)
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
    def _triton(self) -> Triton | None:
        if self._python:
            triton = Triton(Path(which(self._python) or self._python).absolute())
            _ = triton.description
            return triton
        try:
            triton = Triton(Path(sys.executable))
            return triton if find_spec("triton") and triton.description else None
        except InputError:
            return None

    def _choose_for_compiler(self, program: str) -> Toolchain:
        own = open_program(Path(program))
        beside = own.own_llc if isinstance(own, Clang) else None
        if self._given and self._stands_for(self._given, own, beside):
            return self._given
        for toolchain in filter(None, (own, beside)):
            if all(map(toolchain.takes, self._job.llc_args)):
                check_llc_flags(toolchain, self._job.llc_args)
                return toolchain
        return self._other(own.version, "that does not take the flags of --llc-arg")

    def _choose_for_version(self, version: str) -> Toolchain:
        try:
            if release_of(version) and self.usual.release == release_of(version):
                return self.usual
        except InputError:  # this machine may have only its maker
            pass
        if (found := find_clang(version)) and found.llc:
            return self._of_compiler(str(found.llc))
        return self._other(version, "name that clang with --compiler")

    def _other(self, version: str, cure: str) -> Toolchain:
        whose = f"LLVM {self.usual.version}, and not clang {version}, which made the IR"
        self.warnings[f"the answers are about {whose}; {cure}"] = None
        return self.usual

    @staticmethod
    def _stands_for(given: Toolchain, own: Llc, beside: Llc | None) -> bool:
        is_same_release = own.release is not None and own.release == given.release
        return is_same_release or given.build in (each.build for each in (own, beside) if each)
