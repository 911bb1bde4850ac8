"""Standard output, for tables and pages."""

import sys
from typing import Final

from rich.console import Console

_WIDTH_OFF_TERMINAL: Final = 240  # a log or a pipe should not get folded lines


def output_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _WIDTH_OFF_TERMINAL, highlight=False)
