"""Where the parts of an LLVM lie, and which package has those that are missing."""

import os
import sysconfig
from pathlib import Path
from typing import Final

_ROCM_WHEEL: Final = "_rocm_sdk_core"
_ROCM_HEADER_WHEEL: Final = "_rocm_sdk_devel"


def rocm_folders() -> list[Path]:
    """Those that may hold ROCm's clang, which is seldom on PATH."""
    wheel = Path(sysconfig.get_path("platlib"), _ROCM_WHEEL)
    roots = [*map(Path, filter(None, [os.environ.get("ROCM_PATH")])), wheel, Path("/opt/rocm")]
    return [root / each / "bin" for root in roots for each in ("lib/llvm", "llvm")]


def tool_of(program: Path, name: str) -> Path:
    """Another program of the same LLVM. ROCm's wheels keep those for developers apart."""
    tool = program.with_name(name)
    apart = Path(*(_ROCM_HEADER_WHEEL if each == _ROCM_WHEEL else each for each in tool.parts))
    return apart if apart.exists() else tool


def how_to_get_headers(program: Path, version: str) -> str:
    if _ROCM_WHEEL in program.parts or _ROCM_HEADER_WHEEL in program.parts:
        return "install the wheel rocm-sdk-devel, and run `rocm-sdk init`"
    if any(
        (folder / ".info/version").exists() or "rocm" in folder.name for folder in program.parents
    ):
        has_llc = program.with_name("llc").exists()  # the packages were renamed when llc went
        return f"install {'rocm-llvm-dev' if has_llc else 'amdrocm-llvm-devel'}"
    if any((folder / "conda-meta").is_dir() for folder in program.parents[:2]):
        return f"install llvmdev={version} from conda-forge"
    return f"install llvm-{version.partition('.')[0]}-dev"
