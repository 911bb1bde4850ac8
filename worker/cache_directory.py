"""Where gcnsched keeps what it can make again."""

import errno
import os
from pathlib import Path
from typing import Final

PLUGIN_VARIABLE: Final = "GCNSCHED_PLUGIN_DIR"


def default_directory() -> Path:
    """The folder for all that gcnsched caches.

    Raises FileNotFoundError for a user without a home folder, whom none is made for.
    """
    if chosen := os.environ.get("GCNSCHED_CACHE_DIR"):
        return Path(chosen)
    if caches := os.environ.get("XDG_CACHE_HOME"):
        return Path(caches, "gcnsched")
    home = Path(os.path.expanduser("~"))
    if not (home.is_absolute() and home.is_dir()):
        raise FileNotFoundError(errno.ENOENT, "there is no home folder; set GCNSCHED_CACHE_DIR")
    return home / ".cache" / "gcnsched"


def plugin_directory() -> Path:
    """The folder for what is made once for each build of LLVM. Raises FileNotFoundError."""
    return Path(os.environ.get(PLUGIN_VARIABLE) or default_directory() / "plugins").absolute()
