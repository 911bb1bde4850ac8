"""Recognises our plug-in in a build's command, by the names that `gcnsched flags` gives it."""

import re
from pathlib import Path
from typing import Final

_LINK: Final = re.compile(r"llvm-[^/]*-[0-9a-f]{12}/[0-9a-f]{16,}\.so$")


def schedules_behind(plugin: str) -> Path | None:
    """The schedules that a pass plug-in applies, if it is one of ours."""
    return Path(plugin).with_suffix(".schedules") if _LINK.search(plugin) else None
