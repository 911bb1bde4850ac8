"""Triton's own LLVM as a program: `python codegen.py MODE [OPTIONS [FLAG...]] <input >output`.

LLVM's options are global and its errors end the process, so this never runs in a user's program.
It needs only Triton, because the interpreter that has Triton may lack gcnsched.

    describe   A line of JSON about Triton, and then LLVM's own --version
    ordinary   The assembly that Triton makes of IR
    direct     The same by the LLVM that can take MIR, and without preloaded arguments
    resume     The assembly of scheduled MIR, which is also given to Triton's assembler
    graph      The MIR of IR, followed by LLVM's dependence graphs
"""

import ctypes
import json
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

ASSEMBLING = "gcnsched: assembling"  # all that follows it on stderr is from the assembler

_KERNEL = re.compile(r"^define amdgpu_kernel .*", re.MULTILINE)
_FUSIBLE = re.compile(r"^(  %\S+ = f(?:add|sub|mul)) ", re.MULTILINE)
# For a product that is rounded to 16 bits, the older LLVM adds +0, which turns -0 into +0. The
# newer one adds -0. Where the source itself adds +0 this edit is wrong, and the proof refuses it.
_PRODUCT_PLUS_ZERO = re.compile(r"(?m)^(\tv_\w+_mix(?:lo|hi)_f16 (?:[^,\n]+, ){3})0(?=\s)")
_STAND_IN = "define amdgpu_kernel void @k("


def main() -> None:
    for name in [name for name in os.environ if name.startswith(("TRITON_DUMP", "TRITON_SWAP"))]:
        del os.environ[name]
    os.environ.pop("AMDGCN_ENABLE_DUMP", None)
    mode, *rest = sys.argv[1:]
    if mode == "describe":
        print(json.dumps(_describe()), flush=True)
        _set_options(["--version"])  # which ends the process
    said = json.loads(rest[0])
    os.environ.update(said["environment"])
    text = _compile(mode, said, rest[1:], sys.stdin.buffer.read().decode())
    sys.stdout.buffer.write(text.encode())


def _describe() -> dict[str, object]:
    import triton
    from triton._C import libtriton
    from triton.backends.amd.compiler import HIPOptions

    backend = Path(triton.__file__).with_name("backends") / "amd"
    makers_of_code = backend / "compiler.py", *backend.glob("lib/*.so")
    return {
        "triton": triton.__version__,
        "files": [libtriton.__file__, *map(str, sorted(makers_of_code))],
        "resumes": hasattr(libtriton.llvm, "translate_mir_to_asm"),
        "takes_attributes": hasattr(HIPOptions, "llvm_fn_attrs"),
        "code_generator": separate_code_generator(),
    }


def separate_code_generator() -> str:
    """The revision of the second LLVM, with which Triton 3.9 makes its code; or else nothing."""
    from triton.backends.amd import compiler

    return str(getattr(compiler, "get_amd_codegen_revision", str)())


def _compile(mode: str, said: dict[str, Any], flags: list[str], text: str) -> str:
    from triton._C import libtriton
    from triton.backends.amd.compiler import HIPBackend
    from triton.backends.compiler import GPUTarget

    llvm, backend = libtriton.llvm, HIPBackend(GPUTarget("hip", said["arch"], said["warp_size"]))
    options = backend.parse_options({"enable_fp_fusion": said["enable_fp_fusion"]})
    llvm.init_targets()
    if mode == "ordinary":
        return str(backend.make_amdgcn(text, {}, options))
    *machine, fuses = _machine(backend, options)
    # That second LLVM fuses only what the IR marks. The global switch would also fuse inside
    # LLVM's own expansion of functions such as exp, and so change their results.
    marks_fusion = fuses and bool(separate_code_generator())
    machine.append(fuses and not marks_fusion)
    _set_options(flags)
    with TemporaryDirectory(prefix="gcnsched-") as folder:
        file = Path(folder, "kernel.txt")
        if mode == "resume":
            file.write_bytes(text.encode())
            assembly = str(llvm.translate_mir_to_asm(str(file), *machine, False))
            if separate_code_generator():
                assembly = _PRODUCT_PLUS_ZERO.sub(r"\1neg(0)", assembly)
            if not any(flag.startswith("-stop-") for flag in flags):
                print(ASSEMBLING, file=sys.stderr, flush=True)
                backend.make_hsaco(assembly, {}, options)
            return assembly
        text = _KERNEL.sub(lambda line: line[0].replace(" inreg", ""), text)
        if marks_fusion:
            text = _FUSIBLE.sub(r"\1 contract ", text)
        if mode == "direct":
            required = _required_arguments(llvm.translate_to_asm)
            return str(llvm.translate_to_asm(text, *machine, *[False] * (required - 6)))
        os.environ["TRITON_DUMP_MIR"] = folder
        llvm.translate_to_mir(text, *machine, file.stem)
        if hasattr(llvm, "dump_sched_dag"):
            llvm.dump_sched_dag(text, *machine, file.stem)
        return file.read_bytes().decode(errors="replace")


def _set_options(flags: list[str]) -> None:
    from triton._C import libtriton

    words = [os.fsencode(word) for word in ("triton", *flags)]
    parse = ctypes.CDLL(libtriton.__file__).LLVMParseCommandLineOptions
    parse(len(words), (ctypes.c_char_p * len(words))(*words), None)


def _machine(backend: Any, options: Any) -> tuple[Any, ...]:
    """The triple, GPU, features, flags and fusion with which this Triton would swap in MIR."""
    with (
        patch.dict(os.environ, TRITON_SWAP_MIR="none"),
        patch("triton.backends.amd.compiler.llvm") as recorder,
    ):
        backend.make_amdgcn(_STAND_IN, {}, options)
    return tuple(recorder.translate_mir_to_asm.call_args.args[1:6])


def _required_arguments(function: Any) -> int:
    """Each release has added a switch, and a C++ function has its signature only in its help."""
    parameters = function.__doc__.partition(") ->")[0]
    return int(parameters.count(": ") - parameters.count(" = "))


if __name__ == "__main__":
    main()
