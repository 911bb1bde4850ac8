"""The command for a HIP or OpenCL source file that is given with its flags."""

import shutil
from pathlib import Path
from typing import Final

from scheduler_core.errors import InputError
from submit.inputs.source import InputOptions
from worker.builds.command import Command
from worker.llvm.installation import rocm_folders
from worker.llvm.program import find_program

SUFFIXES: Final = (".hip", ".cu", ".cl", ".cpp", ".cc", ".cxx")
_COMPILERS: Final = ("clang++-22", "hipcc", "clang++")
_OPENCL: Final = ("-x", "cl", "--target=amdgcn-amd-amdhsa")


def commands_for(source: Path, options: InputOptions) -> list[Command]:
    """The commands that compile a lone source.

    The user's flags come last, so that they overrule ours. Raises InputError.
    """
    of_rocm = (str(folder / "clang++") for folder in rocm_folders())
    compiler = options.compiler or next(filter(shutil.which, (*_COMPILERS, *of_rocm)), None)
    if compiler is None:
        raise InputError(f"source needs a compiler: none of {', '.join(_COMPILERS)} is on PATH")
    flags = options.compile_flags
    names_gpu = any(flag.startswith(("--offload-arch=", "-mcpu=")) for flag in flags)
    if not (names_gpu or options.mcpus):
        raise InputError("source needs a GPU: pass --mcpu, and its flags as --compile-flags")
    gpus = () if names_gpu else options.mcpus
    if source.suffix == ".cl":
        languages = [[*_OPENCL, f"-mcpu={gpu}"] for gpu in gpus] or [[*_OPENCL]]
    else:
        languages = [["-x", "hip", *(f"--offload-arch={gpu}" for gpu in gpus)]]
    file = source.absolute()
    return [
        Command(
            options.directory.absolute(),
            file,
            [
                str(find_program(compiler)),
                "-O3",
                *language,
                *flags,
                "-c",
                str(file),
            ],
        )
        for language in languages
    ]
