"""The steps of docs/guides/ship-schedules.md, on the CMake project in examples/."""

import shutil
import sys
from pathlib import Path

from tests.support.examples import FOLDER
from tests.support.llc import tool
from tests.support.replay import outcomes, run
from tools.harness.builds import device_code


def test_search_build_go_stale_and_refresh(tmp_path):
    examples, build = shutil.copytree(FOLDER, tmp_path / "my examples"), tmp_path / "build"
    settings = {
        "CMAKE_CXX_COMPILER": tool("clang++-22"),
        "GCNSCHED": Path(sys.executable).with_name("gcnsched"),
    }
    run(
        tool("cmake"),
        "-S",
        examples / "cmake",
        "-B",
        build,
        *(f"-D{k}={v}" for k, v in settings.items()),
    )

    def make(target):
        return set(outcomes(run("cmake", "--build", build, "--target", target)).values())

    make("search")
    assert make("all") == {"applied"}
    ours, llvms = (device_code((build / name).read_bytes()) for name in ("gemm", "gemm_llvm"))
    assert ours.keys() == llvms.keys()
    assert ours != llvms

    source = examples / "src" / "gemm.hip"
    source.write_text(source.read_text().replace("c[y * size +", "c[64 + y * size +"))
    assert make("gemm") == {"stale"}
    make("search")
    assert make("gemm") == {"applied"}
