"""The exit statuses of every command."""

from typing import Final

EXIT_OK: Final = 0
EXIT_FINDINGS: Final = 1  # a function failed, a check mismatched, or something regressed
EXIT_BAD_INPUT: Final = 2
EXIT_NO_SERVICE: Final = 3
EXIT_INTERRUPTED: Final = 130
