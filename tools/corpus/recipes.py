"""How each family of modules is compiled. A recipe is one source and shape, for several GPUs."""

import json
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Final

from tools.corpus import packages

CLANG: Final = "clang-22"
# ROCm 5.2's libraries predate these GPUs: they get the closest ISA version that it knows.
_NEAREST_ISA: Final = {"942": "940", "950": "940", "1100": "1030", "1101": "1030", "1201": "1030"}
_DEVICE_LIBRARIES: Final = (
    "opencl ocml ockl oclc_abi_version_500 oclc_daz_opt_off oclc_correctly_rounded_sqrt_off "
    "oclc_finite_only_off oclc_unsafe_math_off"
)


@dataclass(frozen=True)
class Workshop:
    cache: Path  # downloads and intermediate files
    clang: str


@dataclass(frozen=True)
class Recipe(ABC):
    family: ClassVar[str]
    suffix: ClassVar[str] = "bc"

    targets: str  # GPU names without "gfx", apart by spaces

    @property
    @abstractmethod
    def stem(self) -> str:
        """The name of the module's files, before the GPU."""

    @abstractmethod
    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None: ...

    def build(self, root: Path, workshop: Workshop) -> None:
        """Write ROOT/FAMILY/STEM.GPU.SUFFIX for each GPU, unless it is there already."""
        (root / self.family).mkdir(exist_ok=True)
        for number in self.targets.split():
            output = root / self.family / f"{self.stem}.gfx{number}.{self.suffix}"
            if not output.exists():
                self.compile(f"gfx{number}", output, workshop)


@dataclass(frozen=True)
class Triton(Recipe):
    """A kernel of triton_kernels.py. The module's first line gives its launch-time LDS."""

    family = "triton"
    suffix = "ll"

    kernel: str
    dtype: str
    warps: int
    constants: Mapping[str, int]

    @property
    def stem(self) -> str:
        shape = "_".join(f"{key.lower()}{value}" for key, value in self.constants.items() if value)
        return f"{self.kernel}_{self.dtype}_{shape}_w{self.warps}"

    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None:
        environment = os.environ | {
            "PYTHONPATH": str(packages.pypi(packages.TRITON, workshop.cache)),
            "TRITON_CACHE_DIR": str(workshop.cache / "triton-cache"),
            "TRITON_DISABLE_LINE_INFO": "1",
        }
        launch = [self.kernel, self.dtype, str(self.warps), json.dumps(self.constants), gpu]
        subprocess.run(
            [sys.executable, "-m", "tools.corpus.triton_compile", *launch, output],
            cwd=Path(__file__).parents[2],
            env=environment,
            check=True,
        )


@dataclass(frozen=True)
class Clblast(Recipe):
    """The OpenCL sources embedded in libclblast that define the given functions."""

    family = "clblast"

    name: str
    functions: Sequence[str]
    macros: Mapping[str, int]

    @property
    def stem(self) -> str:
        return self.name

    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None:
        library = next(packages.debian(packages.CLBLAST, workshop.cache).rglob("libclblast.so.1.*"))
        texts = [text for text in library.read_bytes().split(b"\0") if len(text) > 2000]
        markers = ["#ifndef PRECISION", *(f"void {name}(" for name in self.functions)]
        parts = [min((t for t in texts if marker.encode() in t), key=len) for marker in markers]
        source = workshop.cache / "clblast.cl"
        source.write_bytes(b"\n".join(dict.fromkeys(parts)))
        macros = {"inline": "__attribute__((always_inline))", "USE_INLINE_KEYWORD": 1}
        _opencl(source, gpu, output, workshop, {**macros, "USE_CL_MAD": 1, **self.macros})


@dataclass(frozen=True)
class Hashcat(Recipe):
    family = "hashcat"

    source: str
    vector_width: int

    @property
    def stem(self) -> str:
        return f"{self.source}_v{self.vector_width}"

    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None:
        folder = packages.debian(packages.HASHCAT, workshop.cache) / "usr/share/hashcat/OpenCL"
        macros = {
            "XM2S(x)": "#x",
            "M2S(x)": "XM2S(x)",
            "KERNEL_STATIC": 1,
            "INCLUDE_PATH": ".",
            "VENDOR_ID": 1,
            "DEVICE_TYPE": 4,
            "LOCAL_MEM_TYPE": 1,
            **{f"DGST_R{word}": word for word in range(4)},
            "DGST_ELEM": 16,
            "ATTACK_EXEC": 11,
            "ATTACK_KERN": 3,
            "ATTACK_MODE": 3,
            "FIXED_LOCAL_SIZE": 16,
            "_unroll": 1,
            "KERN_TYPE": int(self.source[1:6]),
            "VECT_SIZE": self.vector_width,
        }
        _opencl(folder / f"{self.source}.cl", gpu, output, workshop, macros)


@dataclass(frozen=True)
class Darktable(Recipe):
    family = "darktable"

    source: str

    @property
    def stem(self) -> str:
        return self.source

    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None:
        folder = packages.debian(packages.DARKTABLE, workshop.cache) / "usr/share/darktable/kernels"
        _opencl(folder / f"{self.source}.cl", gpu, output, workshop, {"AMD": 1})


@dataclass(frozen=True)
class Libclc(Recipe):
    """The whole OpenCL builtin library: 12,449 functions and no kernel."""

    family = "libclc"

    @property
    def stem(self) -> str:
        return "libclc"

    def compile(self, gpu: str, output: Path, workshop: Workshop) -> None:
        root = packages.debian(packages.LIBCLC, workshop.cache)
        library = next(root.rglob("amdgcn-amd-amdhsa.bc"))
        subprocess.run(["opt-22", f"-mcpu={gpu}", library, "-o", output], check=True)


def xgemm(targets: str, precision: int, m: int, n: int, unroll: int, lds: int) -> Clblast:
    """CLBlast's register-blocked GEMM on tiles of m by n, staged in LDS or not."""
    tile = {"PRECISION": precision, "MWG": m, "NWG": n, "KWG": 16, "KWI": unroll}
    threads = {"MDIMC": 16, "NDIMC": 16, "MDIMA": 16, "NDIMB": 16, "VWM": 2, "VWN": 2}
    return Clblast(
        targets,
        f"xgemm_p{precision}_{m}x{n}_k{unroll}_lds{lds}",
        ["GlobalToLocalA", "XgemmBody"],
        tile | threads | {"SA": lds, "SB": lds},
    )


def xgemm_direct(targets: str, precision: int, tile: int) -> Clblast:
    macros = {"PRECISION": precision, "WGD": tile, "KWID": 2, "VWMD": 2, "VWND": 2}
    return Clblast(targets, f"xgemm_direct_p{precision}_{tile}", ["XgemmDirect"], macros)


def invert(targets: str, precision: int) -> Clblast:
    """CLBlast's inversion of triangular blocks, whose wide tuples leave gaps when allocated."""
    macros = {"INTERNAL_BLOCK_SIZE": 16, "LOCALPAD": 0, "TMMWGSX": 4, "TMMWGSY": 4}
    return Clblast(
        targets,
        f"invert_p{precision}",
        ["TripleMatMulPart1", "TripleMatMul16Part1Lower"],
        {"PRECISION": precision, "ROUTINE_INVERT": 1, **macros},
    )


def _opencl(
    source: Path, gpu: str, output: Path, workshop: Workshop, macros: Mapping[str, object]
) -> None:
    """Compile OpenCL C to optimised bitcode whose only external functions are kernels."""
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-mcode-object-version=5"]
    language = ["-x", "cl", "-cl-std=CL1.2", "-nogpulib", "-w", "-I."]
    if workshop.clang != CLANG:  # clang 19 declares AMD's extensions only in the full header
        language += ["-include", "opencl-c.h"]
    bitcode = ["-O3", "-emit-llvm", "-c", "-mllvm", "-amdgpu-internalize-symbols"]
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    flags = [*target, *language, *bitcode, *defines, *_link_builtins(gpu, workshop.cache)]
    subprocess.run(
        [workshop.clang, *flags, source.name, "-o", output], cwd=source.parent, check=True
    )


def _link_builtins(gpu: str, cache: Path) -> list[str]:
    folder = next(packages.debian(packages.DEVICE_LIBS, cache).rglob("opencl.bc")).parent
    number = gpu.removeprefix("gfx")
    names = [
        *_DEVICE_LIBRARIES.split(),
        f"oclc_wavefrontsize64_{'on' if number.startswith('9') else 'off'}",
        f"oclc_isa_version_{_NEAREST_ISA.get(number, number)}",
    ]
    link = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang")
    return [flag for name in names for flag in (*link, f"{folder}/{name}.bc")]
