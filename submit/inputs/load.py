"""Loads files as sources. A file that cannot be used is reported, and the others still run."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from scheduler_core.errors import InputError
from scheduler_core.target.module_target import ModuleTarget
from scheduler_core.target.processors import subtarget
from submit.inputs import targets, triton
from submit.inputs.containers import Payload, unpack
from submit.inputs.content import HEAD_BYTES, check_size, form_of, read_all
from submit.inputs.files import InputFile, as_text, find_files
from submit.inputs.modules import HostModule, Module, ModuleReader, Unusable
from submit.inputs.opt_level import opt_level_of
from submit.inputs.pitfalls import ir_pitfalls, lds_pitfalls
from submit.inputs.source import InputOptions, Source
from submit.support.cache import Cache
from worker.llvm.toolchain import Toolchain

_CLAIMS_TO_BE_IR: Final = re.compile(r"\.(bc|ll|llir|mir)(?:\.gz|\.zst)?$")
_NO_IR: Final = {
    "code-object": "compiled code with no IR in it; build with -fgpu-rdc, or with "
    "--offload-device-only -emit-llvm, and submit that",
    "host": "not an AMDGPU module: it holds no AMDGPU device code",
}
_NOT_RECOGNISED: Final = {
    "empty": "the file is empty",
    "unknown": "not LLVM bitcode, IR or MIR, nor an object, archive or bundle that holds them",
}
_PRELINK: Final = (
    "is device code before linking (-fgpu-rdc): linking may inline across files, "
    "and change its figures"
)


class Problems(Struct):
    """One line each, starting with the file."""

    errors: list[str] = []
    warnings: list[str] = []


def load_sources(
    paths: Sequence[str | Path],
    options: InputOptions,
    *,
    toolchain: Toolchain,
    problems: Problems,
    cache: Cache | None = None,
) -> Iterator[Source]:
    """A source for each module and GPU, read only when it is asked for, the largest file first.

    Only a bad GPU among the options raises InputError.
    """
    targets.check_gpus(options.mcpus)
    loader = _Loader(toolchain, cache, options)
    files = find_files([os.fspath(path) for path in paths], problems.errors)
    fruitless = dict.fromkeys(file.argument for file in files)
    for file in files:
        outcome = _Outcome(problems)
        yield from loader.load(file, outcome)
        outcome.report_skipped(as_errors=file.named and not outcome.fruitful)
        if outcome.fruitful or file.named:
            fruitless.pop(file.argument, None)
    problems.errors += [f"{as_text(name)}: holds no AMDGPU module with IR" for name in fruitless]


class _Outcome:
    """What became of one file."""

    def __init__(self, problems: Problems) -> None:
        self.fruitful = False  # it gave a source, or an error that says why not
        self._problems = problems
        self._skipped: dict[tuple[str, str], None] = {}
        self._warned: set[str] = set()

    def accept(self, source: Source) -> None:
        self.fruitful = True
        lines = [f"{source.origin}: {warning}" for warning in source.warnings]
        self._problems.warnings += [line for line in lines if line not in self._warned]
        self._warned.update(lines)

    def refuse(self, origin: str, error: Exception) -> None:
        if isinstance(error, Unusable):
            self._skipped[origin, str(error)] = None
        else:
            self.fruitful = True
            cause = error.strerror if isinstance(error, OSError) else error
            self._problems.errors.append(f"{origin}: {cause}")

    def report_skipped(self, as_errors: bool) -> None:
        if as_errors:
            self._problems.errors += [f"{origin}: {cause}" for origin, cause in self._skipped]
        else:
            self._problems.warnings += [
                f"{origin}: skipped: {why}" for origin, why in self._skipped
            ]


class _Loader:
    def __init__(self, toolchain: Toolchain, cache: Cache | None, options: InputOptions) -> None:
        self._toolchain = toolchain
        self._reader = ModuleReader(toolchain, cache)
        self._options = options
        self._names: set[tuple[str, str]] = set()

    def load(self, file: InputFile, outcome: _Outcome) -> Iterator[Source]:
        try:
            payloads = _payloads(file)
        except (InputError, OSError) as error:
            outcome.refuse(file.origin, error)
            return
        for member, images in itertools.groupby(payloads, key=lambda payload: payload.member):
            suffix = f"({member})" if member else ""
            origin = file.origin + suffix
            modules = list(self._modules(images, file, origin, outcome))
            for module, mcpu in self._pair_with_gpus(modules):
                try:
                    source = self._source(module, mcpu, file, suffix)
                except (InputError, OSError) as error:
                    outcome.refuse(origin, error)
                else:
                    outcome.accept(source)
                    yield source

    def _modules(
        self, images: Iterable[Payload], file: InputFile, origin: str, outcome: _Outcome
    ) -> Iterator[Module]:
        for image in images:
            try:
                yield self._module(image, file)
            except HostModule as host:
                for data in host.embedded:
                    inner = [replace(payload, prelink=True) for payload in unpack(data)]
                    yield from self._modules(inner, file, origin, outcome)
                if not host.embedded:
                    outcome.refuse(origin, host)
            except (InputError, OSError) as error:
                outcome.refuse(origin, error)

    def _module(self, payload: Payload, file: InputFile) -> Module:
        if payload.form == "damaged":
            raise InputError(payload.cause)
        if payload.form in _NO_IR:
            raise Unusable(_NO_IR[payload.form])
        if payload.form in _NOT_RECOGNISED:
            kind = Unusable if payload.member or not _must_be_ir(file) else InputError
            raise kind(_NOT_RECOGNISED[payload.form])
        module = self._reader.read(payload)
        if launch := _launch(module, payload, file):
            module.dynamic_lds_bytes = launch.shared
            module.gpus = module.gpus or ([launch.arch] if launch.arch else [])
        return module

    def _pair_with_gpus(self, modules: list[Module]) -> Iterator[tuple[Module, str | None]]:
        """A container holds one module for each GPU: retarget only where none of them fits."""
        if not self._options.mcpus:
            yield from ((module, None) for module in modules)
        for mcpu in dict.fromkeys(self._options.mcpus):
            fitting = [module for module in modules if module.gpus == [mcpu]]
            alike = [module for module in modules if module.gpus == modules[0].gpus]
            yield from ((module, mcpu) for module in fitting or alike)

    def _source(self, module: Module, wanted: str | None, file: InputFile, suffix: str) -> Source:
        mcpu = wanted or _own_gpu(module)
        text, warnings = _for_gpu(module, mcpu)
        given = self._options.dynamic_lds_bytes
        lds = module.dynamic_lds_bytes if given is None else given
        target = ModuleTarget(mcpu, lds or 0, self._options.opt_level or opt_level_of(text))
        if module.kind == "ir":
            if self._options.optimise:
                text = self._toolchain.optimise(text, target)
            warnings += ir_pitfalls(text, mcpu, self._toolchain)
        warnings += lds_pitfalls(text, lds)
        return Source(
            name=self._unique(file.name + suffix, mcpu),
            origin=file.origin + suffix,
            kind=module.kind,
            text=text,
            target=target,
            warnings=(*module.warnings, *warnings, *([_PRELINK] if module.prelink else [])),
            is_tritons=module.dynamic_lds_bytes is not None or triton.is_ir_name(file.name),
            triton_dump=triton.dump_name(file.path) if module.kind == "mir" else None,
        )

    def _unique(self, name: str, mcpu: str) -> str:
        """A bundle may hold one GPU twice, as with xnack on and off."""
        candidates = itertools.chain([name], (f"{name}#{n}" for n in itertools.count(2)))
        unique = next(other for other in candidates if (other, mcpu) not in self._names)
        self._names.add((unique, mcpu))
        return unique


def _payloads(file: InputFile) -> Iterable[Payload]:
    """A folder's other files are passed over in silence, and unread beyond their head."""
    with file.open() as stream:
        head = stream.read(HEAD_BYTES)
        if not _must_be_ir(file) and (form_of(head) in _NOT_RECOGNISED or _is_by_product(file)):
            return []
        check_size(file.size)
        payloads = unpack(read_all(stream.read, head))
    first = next(payloads, Payload(form="host"))
    if first.form == "unknown" and _is_text_by_name(file, first):
        first = replace(first, form="ir")  # LLVM will say what is wrong with it, and where
    return itertools.chain([first], payloads)


def _must_be_ir(file: InputFile) -> bool:
    return file.named or _CLAIMS_TO_BE_IR.search(file.name) is not None


def _is_text_by_name(file: InputFile, payload: Payload) -> bool:
    suffix = _CLAIMS_TO_BE_IR.search(file.name)
    is_text = b"\0" not in payload.data and b"target triple" in payload.data
    return is_text and suffix is not None and suffix[1] in ("ll", "llir")


def _is_by_product(file: InputFile) -> bool:
    """Triton keeps the compiled kernel beside its IR."""
    path = file.path
    return path is not None and path.suffix == ".hsaco" and path.with_suffix(".llir").exists()


def _launch(module: Module, payload: Payload, file: InputFile) -> triton.Launch | None:
    if file.path is None or payload.member:
        return None
    if module.kind == "ir":
        return triton.launch_beside(file.path)
    dump = triton.dump_name(file.path)
    return triton.launch_of_dump(dump) if dump else None


def _own_gpu(module: Module) -> str:
    if not module.gpus:
        raise InputError("no target GPU: it has no target-cpu attribute; pass --mcpu, as in gfx90a")
    if len(module.gpus) > 1:
        raise InputError(f"its functions are for {' and '.join(module.gpus)}; choose with --mcpu")
    return subtarget(module.gpus[0]).name


def _for_gpu(module: Module, mcpu: str) -> tuple[str, list[str]]:
    """The module's text for this GPU, and a warning if that changed it."""
    if module.gpus in ([], [mcpu]):
        return targets.without_generic_cpu(module.text, mcpu), []
    built_for = " and ".join(module.gpus)
    if module.kind == "mir":
        raise InputError(
            f"MIR for {built_for} cannot be retargeted to {mcpu}: its instructions are already "
            "selected; submit the IR"
        )
    warning = (
        f"built for {built_for}, retargeted to {mcpu}: target-cpu and target-features were "
        f"replaced, but what the compiler already chose for {built_for} stays"
    )
    return targets.retarget(module.text, module.gpus, mcpu), [warning]
