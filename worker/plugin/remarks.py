"""What the plug-in has said during a compile."""

import re
from typing import Final, NamedTuple, cast
from urllib.parse import unquote

from scheduler_core.results import Fate

_IDENTITY: Final = re.compile(r"^gcnsched-function (\S+) (.*)\ngcnsched-swaps \S+(.*)$", re.M)
_OUTCOME: Final = re.compile(
    r"gcnsched: (.*): schedule (applied|stale|refused)(?:: (.*); using LLVM's scheduler)?", re.M
)


class Identity(NamedTuple):
    start: str  # of the function's line in a schedule file
    swaps: str | None  # this and the next are for `CompilerAliasing`
    kept: dict[int, list[int]] | None = None


class ScheduleOutcome(NamedTuple):
    fate: Fate
    cause: str


def identities_in(stderr: str) -> dict[str, Identity]:
    return {unquote(name): Identity(*rest) for name, *rest in _IDENTITY.findall(stderr)}


def outcomes_in(stderr: str) -> dict[str, ScheduleOutcome]:
    """By function, what became of the schedule that was stored under its name."""
    return {
        name: ScheduleOutcome(cast(Fate, fate), why) for name, fate, why in _OUTCOME.findall(stderr)
    }
