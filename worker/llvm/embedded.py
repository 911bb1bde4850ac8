"""The LLVM inside llvmlite, in this very process.

LLVM's options are process-wide and its fatal errors end the process, so only children import
this: runners to lower shards, and `python -m worker.llvm.embedded` to read inputs for the client
or, with flags for LLVM as its arguments, to lower the shards of a build that has those.
"""

import functools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from llvmlite import binding as llvm

from scheduler_core.target.limits import DEFAULT_TRIPLE
from worker.process.channel import Parent

_BITCODE_MAGICS: Final = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_TRIPLE: Final = re.compile(r'target triple *= *"(amdgcn[^"]*)"')
_UNSAFE_BYTE: Final = re.compile(rb"[\x00\x80-\xff]")


def version() -> str:
    return ".".join(map(str, llvm.llvm_version_info))


def read_ir(file: str) -> None:
    """Verifies a module and prints it. This and `optimise` leave their result beside the file."""
    with _parsed(Path(file).read_bytes) as module:
        module.verify()
        _print(module, Path(file).parent)


def optimise(file: str, mcpu: str, level: int) -> None:
    with _parsed(Path(file).read_bytes) as module:
        tuning = llvm.create_pipeline_tuning_options(speed_level=level)
        tuning.slp_vectorization = level > 1  # as in clang and opt
        builder = llvm.create_pass_builder(_machine(module.triple, mcpu, level), tuning)
        builder.getModulePassManager().run(module, builder)
        _print(module, Path(file).parent)


def _print(module: Any, folder: Path) -> None:
    """Prints into a .ll file. `str(module)` would hold the text twice while the module lives.

    llvmlite can print to a file only as the dump before a pass, so this runs a cheap one.
    """
    llvm.set_option("gcnsched", f"-ir-dump-directory={folder}")
    tuning = llvm.create_pipeline_tuning_options()
    passes = llvm.create_new_module_pass_manager()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, llvm.create_pass_builder(_machine(DEFAULT_TRIPLE, "", 0), tuning))


def lower(text: str, mcpu: str, level: int) -> str:
    _stop_before_scheduler()
    with _parsed(text.encode) as module, _machine(module.triple, mcpu, level) as machine:
        return str(machine.emit_assembly(module))


@functools.cache
def _stop_before_scheduler() -> None:
    llvm.set_option("gcnsched", "-stop-before=machine-scheduler")


@functools.cache
def _target(triple: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple)


def _machine(triple: str, mcpu: str, level: int) -> Any:
    """A new target machine. Each caches subtargets, and no shard may affect the next."""
    return _target(triple).create_target_machine(cpu=mcpu, opt=level, codemodel="default")


@contextmanager
def _parsed(read: Callable[[], bytes]) -> Iterator[Any]:
    """The module in a context of its own, or types would be renamed and constants never freed."""
    with llvm.create_context() as context, _parse(read(), context) as module:
        yield module


def _parse(data: bytes, context: Any) -> Any:
    if data.startswith(_BITCODE_MAGICS):
        return llvm.parse_bitcode(data, context)
    return llvm.parse_assembly(_with_layout(_as_ascii(data)), context)


def _as_ascii(text: bytes) -> str:
    """Escapes the bytes that IR may hold in its strings, since llvmlite passes on a C string."""
    if not text.isascii() or b"\0" in text:
        text = _UNSAFE_BYTE.sub(lambda byte: b"\\%02X" % byte[0][0], text)
    return text.decode("ascii")


def _with_layout(text: str) -> str:
    """Supply the target's data layout as llc does: it decides the alignments left unsaid."""
    triple = None if "target datalayout" in text else _TRIPLE.search(text)
    if triple is None:
        return text
    with _machine(triple[1], "", 0) as machine:
        return f'target datalayout = "{machine.target_data}" {text}'  # line numbers hold


def _serve() -> None:
    llvm.set_option("gcnsched", "-preserve-ll-uselistorder")
    llvm.set_option("gcnsched", "-print-before=strip-dead-prototypes")
    for flag in sys.argv[1:]:
        llvm.set_option("gcnsched", flag)
    parent = Parent()
    calls: dict[str, Any] = {call.__name__: call for call in (version, read_ir, optimise, lower)}
    for name, arguments in parent.requests(tuple[str, list[Any]]):
        try:
            parent.send((True, calls[name](*arguments) or ""))
        except RuntimeError as refusal:
            parent.send((False, str(refusal)))


if __name__ == "__main__":
    _serve()
