"""Builds the plug-in against the headers of a host's own LLVM, once for each build of that."""

import fcntl
import hashlib
import os
import shlex
import shutil
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from worker.cache_directory import default_directory
from worker.llvm.identity import file_identity, llvm_libraries
from worker.llvm.installation import how_to_get_headers
from worker.plugin.host import Host
from worker.plugin.trial import try_plugin
from worker.process.child_process import run_program

SOURCE: Final = Path(__file__).with_name("source")
DIRECTORY_VARIABLE: Final = "GCNSCHED_PLUGIN_DIR"

_OLDEST_MAJOR: Final = 19
_HEADER: Final = "llvm/CodeGen/MachineScheduler.h"


class NoHeaders(InputError):
    """The usual reason to have no plug-in, and no sign of a fault."""


def plugin_for(host: Host) -> Path:
    """The library, built and tried in this host. Raises InputError."""
    if host.major < _OLDEST_MAJOR:
        raise NoHeaders(f"{host.program} is LLVM {host.major}; the plug-in needs 19 or later")
    try:
        folder = plugin_directory() / _build_name(host)
        plugin = folder / "plugin.so"
        passed = folder / f"passed-{host.kind}-{_digest([file_identity(host.program)])}"
        if not (passed.exists() and plugin.exists()):
            _provide(host, plugin, passed)
    except OSError as error:
        raise InputError(
            f"cannot keep the plug-in in {error.filename or 'the cache'}: {error.strerror}; "
            f"set {DIRECTORY_VARIABLE} to another folder"
        ) from error
    return plugin


def compile_flags(host: Host) -> list[str]:
    """What C++ needs to fit this host's LLVM. Raises NoHeaders."""

    def ask(question: str) -> str:
        return run_program([str(host.tool("llvm-config")), question]).stdout.strip()

    # One from PATH may belong to another build, with another layout of its classes.
    if not (
        os.access(host.tool("llvm-config"), os.X_OK)
        and ask("--version").startswith(host.version)
        and Path(ask("--includedir"), _HEADER).exists()
    ):
        raise NoHeaders(
            f"the plug-in needs the headers of LLVM {host.version}, and their llvm-config beside "
            f"{host.program.resolve()}; {how_to_get_headers(host.program, host.version)}"
        )
    # --cxxflags leaves this out, though the layout of the scheduler's classes depends on it.
    assertions = "-UNDEBUG" if ask("--assertion-mode") == "ON" else "-DNDEBUG"
    return [*shlex.split(ask("--cxxflags")), assertions]


def _provide(host: Host, plugin: Path, passed: Path) -> None:
    flags = [] if plugin.exists() else compile_flags(host)
    plugin.parent.mkdir(parents=True, exist_ok=True)
    with plugin.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a parallel build may ask many times at once
        if plugin.exists():
            try_plugin(host, plugin)
        else:
            draft = plugin.with_name("draft.so")
            compile_cxx(host, SOURCE / "Plugin.cpp", [*flags, "-O1", "-shared", "-fPIC"], draft)
            try_plugin(host, draft)
            draft.replace(plugin)
        passed.touch()


def compile_cxx(host: Host, source: Path, flags: list[str], output: Path) -> None:
    usual = shutil.which("c++") or shutil.which(host.tool("clang++")) or "c++"
    compiler = shlex.split(os.environ.get("CXX", "")) or [usual]
    if shutil.which(compiler[0]) is None:
        raise InputError(f"the plug-in needs a C++ compiler, and there is no {compiler[0]}")
    environment = os.environ | {"TMPDIR": str(output.parent)}  # a killed compiler leaves its files
    done = run_program([*compiler, str(source), *flags, "-o", str(output)], b"", environment)
    if done.status != 0:
        lines = done.stderr.splitlines() or [f"status {done.status}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise InputError(
            f"{compiler[0]} cannot build {source.name} for LLVM {host.version}: {cause}"
        )


def plugin_directory() -> Path:
    return Path(os.environ.get(DIRECTORY_VARIABLE) or default_directory() / "plugins").absolute()


def _build_name(host: Host) -> str:
    """The programs that share a libLLVM share the plug-in too."""
    llvm = [file_identity(file) for file in llvm_libraries(host.program) or [host.program]]
    source = [file.read_bytes() for file in sorted(SOURCE.glob("[A-Z]*"))]
    return f"llvm-{host.version}-{_digest([*llvm, *source])}"


def _digest(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
