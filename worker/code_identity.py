"""Which code makes rows. A checkout changes between releases, so the version does not tell."""

import hashlib
from functools import cache, lru_cache
from pathlib import Path
from typing import Final

import scheduler_core

_SUFFIXES: Final = (".py", ".zz", ".json", ".cpp", ".h")


@cache
def code_version() -> str:
    """Our version, with a hash of the code that was installed when this was first asked."""
    return installed_version()


def installed_version() -> str:
    """The version of the code that a new runner would load now."""
    worker = Path(__file__).parent
    packages = Path(scheduler_core.__file__).parent, worker, worker.with_name("gcnsched_triton")
    files = [
        path for each in packages for path in sorted(each.rglob("*")) if path.suffix in _SUFFIXES
    ]
    try:
        return _version(tuple((path, path.stat().st_ctime_ns) for path in files))
    except FileNotFoundError:
        return "being replaced"


@lru_cache(maxsize=1)
def _version(stamps: tuple[tuple[Path, int], ...]) -> str:
    code = hashlib.sha256(b"".join(path.read_bytes() for path, _ in stamps))
    return f"{scheduler_core.__version__}+{code.hexdigest()[:16]}"
