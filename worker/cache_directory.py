"""Where gcnsched keeps what it can make again."""

import os
from pathlib import Path


def default_directory() -> Path:
    if chosen := os.environ.get("GCNSCHED_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gcnsched"
