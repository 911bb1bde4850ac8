"""One payload as a module: its text, and what it says about its target."""

import hashlib
import re
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct

from scheduler_core.errors import Damaged, InputError, Unusable
from scheduler_core.ir.index import after_functions, has_compiled_function
from scheduler_core.ir.lexer import string_bytes, symbol_name
from scheduler_core.ir.syntax import Signature
from scheduler_core.mir.module import MirModule
from scheduler_core.mir.producer import producer_of
from scheduler_core.mir.user_file import check_complete, split_user_file
from scheduler_core.target.limits import DEFAULT_TRIPLE
from scheduler_core.text import code_bytes
from submit.inputs.containers.unpack import Payload
from submit.inputs.content import as_unix_text
from submit.inputs.ir import newer_ir, targets
from submit.inputs.ir.cut_short import CUT_SHORT, has_its_end, lost_attributes
from submit.inputs.ir.opt_level import opt_level_of
from submit.inputs.source import OwnSchedules
from submit.inputs.triton import Launch
from worker.cache_entry import Cache, seal, unseal
from worker.code.code_object import BuiltKernel, newest_version
from worker.llvm.program import CLANG_BANNER
from worker.llvm.toolchain import Toolchain
from worker.llvm.triton import Triton
from worker.tables.provide import has_shipped_tables

_WORTH_CACHING_BYTES: Final = 1 << 14
_PRODUCER: Final = re.compile(r"Producer: '(\D*(\d+)[^']*)' Reader: '\D*(\d+)")
_AMDGPU_CODE: Final = re.compile(r"\b(?:S|V|SI)_[A-Z]|\$(?:exec|[sv]gpr)")
_EMBEDDED_OBJECT: Final = re.compile(r' c"([^"]*)", section "\.llvm\.offloading"')
_NO_TABLES: Final = (
    "is MIR of an LLVM other than 19 and 22, so scheduling is cautious: it copies no instruction, "
    "and assumes nothing of addresses; --llc with that LLVM and its headers lifts this"
)


class HostModule(Unusable):
    def __init__(self, triple: str, text: str) -> None:
        super().__init__(f"not an AMDGPU module: its target is {triple}")
        # With -flto, the new offload driver keeps device code inside the host's bitcode.
        self.embedded = [string_bytes(constant) for constant in _EMBEDDED_OBJECT.findall(text)]


class Module(Struct, kw_only=True):
    kind: Literal["ir", "mir"]
    text: str
    toolchain: Toolchain
    gpus: list[str]  # that it was built for; more than one if its functions disagree
    has_generic_cpu: bool = False
    mir: MirModule | None = None
    dynamic_lds_bytes: int | None = None
    prelink: bool = False
    warnings: list[str] = []
    opt_level: int | None = None  # where its build has said it
    llvm_flags: list[str] = []
    variant: list[str] = []  # what tells it from other modules of its source or its file
    stored: list[str] | None = None  # the schedules that its build applies, where that is known
    own_code: Path | None = None  # what its own compiler made of it, and left beside it
    own_kernels: dict[str, BuiltKernel] = {}  # what its build's compiler makes of it
    own_schedules: OwnSchedules = {}
    is_tritons: bool = False
    launch: Launch | None = None  # that Triton has recorded


class ModuleReader:
    """Reads payloads into modules.

    LLVM takes seconds to parse and print a large module, so `cache` keeps what it printed.
    """

    def __init__(self, toolchain: Toolchain, cache: Cache | None) -> None:
        self._toolchain = toolchain
        self._cache = cache

    def read(self, payload: Payload) -> Module:
        """Reads IR or MIR. Raises InputError."""
        if payload.form == "mir":
            module = _read_mir(as_unix_text(payload.data), self._toolchain)
        else:
            module = self._read_ir(payload.data, is_text=payload.form != "bitcode")
        module.prelink = payload.prelink
        if not module.gpus and payload.mcpu:
            module.gpus = [payload.mcpu]
        return module

    def _read_ir(self, data: bytes, is_text: bool) -> Module:
        text = as_unix_text(data) if is_text else self._print(data)
        triple = targets.triple_of(text)
        _refuse_host(triple, text)
        warnings = lost_attributes(text) if is_text else []
        assumed = None if triple else targets.assumed_triple(text)
        if assumed:  # It goes on the first line, so that LLVM's line numbers hold.
            text = f'target triple = "{assumed}" {text}'
        if newer_ir.is_newer(text) and not self._reads_newer():
            text = self._print_respelt(text)
        elif is_text or triple is None:
            text = self._print_text(text)
        if not has_compiled_function(text):
            kind = Damaged if is_text and not has_its_end(text) else Unusable
            raise kind("defines no function")
        warnings += [f"has no target triple; assuming {assumed}"] if assumed else []
        cpus = targets.cpus_in_attributes(after_functions(text))
        return _module("ir", text, self._toolchain, cpus, triple, warnings)

    def _print_text(self, text: str) -> str:
        try:
            return self._print(code_bytes(text))
        except InputError as error:
            maker = newest_version(CLANG_BANNER.findall(text))
            if (
                maker
                and newest_version([maker, self._toolchain.version]) != self._toolchain.version
            ):
                cause = f"clang {maker} wrote this IR, and LLVM {self._toolchain.version} is older"
                raise InputError(f"{error} ({cause})") from error
            raise

    def _reads_newer(self) -> bool:
        if has_shipped_tables(self._toolchain):
            return False
        try:
            return bool(self._toolchain.read_ir(newer_ir.SAMPLE))
        except InputError:
            return False

    def _print_respelt(self, text: str) -> str:
        try:
            return self._print(code_bytes(newer_ir.respell(text)))
        except InputError as error:
            advice = (
                "a newer LLVM wrote this IR; if it is sound, pass --llc with an llc of that one"
            )
            raise InputError(f"{error} ({advice})") from error

    def _print(self, data: bytes) -> str:
        if (
            self._cache is None
            or isinstance(self._toolchain, Triton)
            or len(data) < _WORTH_CACHING_BYTES
        ):
            return self._ask_llvm(data)
        import zstandard

        key = f"ir2-{self._toolchain.build}-{hashlib.sha256(data).hexdigest()}"
        if stored := unseal(key, self._cache.get_many([key])[0]):
            return zstandard.decompress(stored).decode()
        text = self._ask_llvm(data)
        self._cache.put_many({key: seal(key, zstandard.compress(text.encode(), 1))})
        return text

    def _ask_llvm(self, data: bytes) -> str:
        try:
            return self._toolchain.read_ir(data)
        except InputError as error:
            versions = _PRODUCER.search(str(error))
            if versions is None or int(versions[2]) <= int(versions[3]):
                raise
            raise InputError(
                f"bitcode from {versions[1]} is too new for LLVM {self._toolchain.version}; "
                f"name its clang with --compiler, or an llc of LLVM {versions[2]} with --llc"
            ) from error


def _read_mir(text: str, toolchain: Toolchain) -> Module:
    mir = split_user_file(text)
    triple = targets.triple_of(mir.header)
    _refuse_host(triple, "")
    if triple is None and _AMDGPU_CODE.search(text) is None:
        raise Unusable("not AMDGPU MIR: it has no target triple and no AMDGPU instruction")
    check_complete(mir)
    warnings = _functions_without_code(mir)
    # Whoever compiles MIR without a triple takes the default one, so any other must be written.
    if triple is None and (assumed := targets.assumed_triple(mir.ir_text())) != DEFAULT_TRIPLE:
        mir = mir.with_ir(f'target triple = "{assumed}"\n{mir.ir_text()}')
        warnings.append(f"has no target triple; assuming {assumed}")
    if producer_of(mir) is None and has_shipped_tables(toolchain):
        warnings.append(_NO_TABLES)
    cpus = targets.cpus_in_attributes(mir.header)
    module = _module("mir", mir.text(), toolchain, cpus, triple, warnings)
    module.mir, module.opt_level = mir, opt_level_of(mir.ir_text())
    return module


def _functions_without_code(mir: MirModule) -> list[str]:
    """Warns of functions that have IR and no machine code.

    A file cut between two documents is otherwise sound. llc omits only unused local ones.
    """
    index = mir.ir().index
    defined = [Signature(index.header_of(each)) for each in index.globals if each.has_body]
    exported = {
        symbol_name(each.token)
        for each in defined
        if not each.is_local and each.linkage != "available_externally"
    }
    missing = sorted(exported.difference(document.name for document in mir.documents))
    if not missing:
        return []
    which = f"{len(missing)} of its functions, such as '{missing[0]}'"
    return [f"has no machine code for {which}; {CUT_SHORT}"]


def _refuse_host(triple: str | None, text: str) -> None:
    if triple is not None and not targets.is_amdgpu(triple):
        raise HostModule(triple, text)


def _module(
    kind: Literal["ir", "mir"],
    text: str,
    toolchain: Toolchain,
    cpus: set[str],
    triple: str | None,
    warnings: list[str],
) -> Module:
    in_triple = targets.gpu_in_triple(triple)
    gpus = sorted(cpus - targets.GENERIC_CPUS) or ([in_triple] if in_triple else [])
    is_generic = not cpus.isdisjoint(targets.GENERIC_CPUS)
    return Module(
        kind=kind,
        text=text,
        toolchain=toolchain,
        gpus=gpus,
        has_generic_cpu=is_generic,
        warnings=warnings,
    )
