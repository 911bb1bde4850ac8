"""One of LLVM's programs as the user names it, and the files that really answer to that name."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from scheduler_core.errors import InputError
from worker.llvm.identity import digest_of, file_identity, llvm_libraries
from worker.llvm.launchers import Kind, Variables, is_plainly_llvm, launched_by, with_variables
from worker.process.child_process import run_program

CLANG_BANNER: Final = re.compile(r"clang version (\d+\.\d+\.\d+\w*)")
_BANNERS: Final[dict[Kind, re.Pattern[str]]] = {
    "clang": CLANG_BANNER,
    "lld": re.compile(r"LLD (\d+\.\d+\.\d+\w*)"),
    "llc": re.compile(r"LLVM version (\S+)"),
}
_OWN_NAME: Final = re.compile(r"llc|clang(?:\+\+)?|(?:ld\.)?lld")


class Program(NamedTuple):
    kind: Kind
    version: str
    banner: str  # all that --version prints
    path: Path  # as it was named, which may be a launcher
    executable: Path  # LLVM's own, without symbolic links
    libraries: tuple[Path, ...] = ()
    variables: Variables = ()  # under which `executable` loads those libraries
    flags: tuple[str, ...] = ()  # that its launcher adds
    links: tuple[Path, ...] = ()  # other names by which its launcher reaches `executable`
    is_seen: bool = True  # If not, `executable` is only the launcher.

    @property
    def number(self) -> str:
        """The version without a suffix such as "git", which lld leaves out."""
        return re.sub(r"[^\d.].*", "", self.version)

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def command(self) -> list[str]:
        """What starts it. clang's launcher is left out, since `-cc1` must be the first argument."""
        return self.start(self.executable if self.kind == "clang" else self.path)

    @property
    def files(self) -> tuple[Path, ...]:
        """Those to watch for a change."""
        return self.path, *self.links, self.executable, *self.libraries

    def start(self, tool: Path) -> list[str]:
        """What starts another program of the same LLVM, with the same libraries."""
        return with_variables(self.variables, tool)

    def digest(self) -> str:
        """A hash of all that answers when `command` is run, wherever that is installed."""
        parts = [file_identity(file) for file in (self.executable, *self.libraries)]
        if not self.is_seen:
            parts.append(self.banner.encode(errors="replace"))
        elif self.kind != "clang" and self.path.resolve() != self.executable:
            parts += [file_identity(self.path), *map(_flag_identity, self.flags)]
        return digest_of(parts)

    def beside(self, name: str) -> Path | None:
        """Another program of the same LLVM, with any version that is in this one's name."""
        own = self.executable
        tools = own.with_name(_OWN_NAME.sub(name, own.name, 1)), own.with_name(name)
        return next((each for each in tools if each != own and os.access(each, os.X_OK)), None)

    def shares_llvm_with(self, other: "Program") -> bool:
        """False if they are of two builds. Without shared libraries, only versions can tell."""
        mine = {each.name: each for each in self.libraries}
        pairs = ((each, mine[each.name]) for each in other.libraries if each.name in mine)
        return self.number == other.number and all(
            one.samefile(two) or file_identity(one) == file_identity(two) for one, two in pairs
        )

    def sibling(self, name: str) -> "Program | None":
        """The llc or clang beside it, if that is of the same LLVM."""
        with suppress(InputError):
            if path := self.beside(name):
                other = identify(path, self.variables)
                return other if self.shares_llvm_with(other) else None
        return None

    def linker(self) -> "Program | None":
        """The lld with which this clang links code for a GPU, if it has one."""
        question = ["--target=amdgcn-amd-amdhsa", "-print-prog-name=ld.lld"]
        answer = run_program([*self.start(self.path), *question]).stdout.strip()
        with suppress(InputError):
            return identify(find_program(answer.rpartition("\n")[2]), self.variables)
        return None


def program_path(name: str, base: Path) -> Path:
    """A program's name as a shell in `base` reads it: one with a slash is not looked for on PATH.

    That one is made absolute, since a Path forgets a leading "./".
    """
    return (base / name).absolute() if "/" in name else Path(name)


def find_program(name: str | Path) -> Path:
    """The absolute path of a program that is named by its path, or on PATH. Raises InputError."""
    # A file that cannot be run is found too, so that starting it names the cause.
    found = shutil.which(name) or (os.sep in str(name) and os.path.isfile(name) and name)
    if not found:
        raise InputError(f"{name}: no such program")
    return Path(found).absolute()


def identify(path: Path, variables: Variables = ()) -> Program:
    """Finds out what runs when this clang, llc or lld is started. Raises InputError."""
    try:
        named = _by_banner(path, variables)
        if not is_plainly_llvm(path, named.kind):
            launched = launched_by(named.start(path), named.kind)
            if launched is None:
                return named._replace(is_seen=False)
            if launched.executable != named.executable:
                named = named._replace(
                    executable=launched.executable,
                    variables=launched.variables,
                    flags=launched.flags,
                    links=(launched.name,),
                )
        return named._replace(libraries=llvm_libraries(named.executable, named.variables))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _by_banner(path: Path, variables: Variables) -> Program:
    """The program, as if `path` were no launcher."""
    done = run_program([*with_variables(variables, path), "--version"])
    for kind, pattern in _BANNERS.items():
        if version := pattern.search(done.stdout):
            return Program(kind, version[1], done.stdout, path, path.resolve(), (), variables)
    if done.status != 0 and (complaint := done.stderr.strip().partition("\n")[0]):
        raise InputError(f"{path}: not an llc or a clang that runs: {complaint}")
    raise InputError(f"{path}: not an llc, and not a clang, hipcc or ld.lld, says its --version")


def _flag_identity(flag: str) -> bytes:
    """A plug-in or a response file counts by its content. Other paths, such as a log's, do not."""
    file = Path(flag.removeprefix("@").rpartition("=")[2])
    if (flag.startswith("@") or ".so" in file.suffixes) and file.is_file():
        return file_identity(file)
    return b"" if "/" in flag else os.fsencode(flag) + b"\0"
