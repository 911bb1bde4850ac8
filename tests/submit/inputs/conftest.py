import subprocess
from contextlib import closing

import pytest
from msgspec.structs import replace

from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.source import InputOptions, Source
from tests.support.llc import tool
from worker.llvm.toolchain import Embedded

HIP_SOURCE = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void scale(float *p, float a) {
  p[__builtin_amdgcn_workitem_id_x()] *= a;
}
"""


@pytest.fixture(scope="package")
def llvm():
    with closing(Embedded()) as toolchain:
        yield toolchain


@pytest.fixture
def load(llvm):
    """Loads inputs, and returns the sources and the problems."""

    def load_all(*paths, **options):
        problems = Problems()
        how = {
            "toolchains": Toolchains.only(options.pop("toolchain", llvm)),
            "cache": options.pop("cache", None),
        }
        loaded = load_sources(paths, InputOptions(**options), problems=problems, **how)
        # The split of MIR by function only saves work, and has no equality.
        return [replace(s, mir=None) if isinstance(s, Source) else s for s in loaded], problems

    return load_all


@pytest.fixture
def refusal(load):
    """The one line with which a file is refused, after the file's name."""

    def refuse(path, **options):
        sources, problems = load(path, **options)
        (error,) = problems.errors
        assert sources == []
        assert error.startswith(f"{path}: ")
        assert "\n" not in error
        return error.removeprefix(f"{path}: ")

    return refuse


@pytest.fixture(scope="package")
def clang(tmp_path_factory):
    """Compiles one HIP kernel with these flags, once, and returns the output's path."""
    folder = tmp_path_factory.mktemp("hip")
    (folder / "scale.hip").write_text(HIP_SOURCE)
    outputs = {}

    def compile_with(flags, gpus=("gfx90a", "gfx1100")):
        if (flags, gpus) not in outputs:
            output = outputs[flags, gpus] = folder / f"out{len(outputs)}"
            common = "-x hip -nogpulib -nogpuinc -fuse-cuid=none -O3 -c scale.hip"
            command = [tool("clang-22"), *f"{common} {flags}".split(), "-o", output]
            subprocess.run(
                [*command, *(f"--offload-arch={g}" for g in gpus)], cwd=folder, check=True
            )
        return outputs[flags, gpus]

    return compile_with
