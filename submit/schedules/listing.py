"""A schedule file's lines for a reader: each kernel, what it gains, and whether it still fits."""

from collections import Counter
from collections.abc import Sequence
from typing import Final
from urllib.parse import unquote

from msgspec import Struct

from scheduler_core.schedule_file import StoredSchedule
from submit.schedules.survey import Standing, Survey
from submit.support.names import printable, short_name

_NO_EVIDENCE: Final = "its gain was not recorded; a refresh adds that"
_PROOFS: Final = {"equal": "proved equal", "unproved": "not proved equal"}
_CURE: Final = "Refresh the file with `gcnsched submit INPUT... --emit-schedules FILE --prune`."


class Entry(Struct, frozen=True, kw_only=True):
    name: str
    mcpu: str
    level: str
    evidence: str
    proof: str | None  # None for a line from before final code was checked
    inputs: list[str]  # from the file's folder
    standing: Standing | None  # None without inputs
    reason: str | None  # why it is refused


def listing(lines: list[StoredSchedule], survey: Survey | None) -> list[Entry]:
    standings = survey.standings(lines) if survey else {}
    return [
        Entry(
            name=unquote(line.name),
            mcpu=line.gpu,
            level=line.level,
            evidence=line.evidence,
            proof=line.proof,
            inputs=sorted({unquote(each.rpartition("#")[0]) for each in line.origins}),
            standing=standings.get(line.key),
            reason=survey.refusal_of(line) if survey else None,
        )
        for line in lines
    ]


def is_trouble(entry: Entry) -> bool:
    return entry.standing in ("stale", "refused")


def render(entries: Sequence[Entry]) -> str:
    """The listing. Lines that no longer fit come last, where a log's reader looks."""
    lines = [printable(_describe(entry)) for entry in sorted(entries, key=is_trouble)]
    counts = Counter(entry.standing for entry in entries if entry.standing)
    total = f"{len(entries):,} {'schedule' if len(entries) == 1 else 'schedules'}"
    words = (f"{n:,} {'fit' if what == 'fits' else what}" for what, n in sorted(counts.items()))
    summary = f"{', '.join([total, *words])}."
    return "\n".join([*lines, f"{summary} {_CURE}" if any(map(is_trouble, entries)) else summary])


def _describe(entry: Entry) -> str:
    place = ", ".join([*entry.inputs, entry.mcpu, f"-{entry.level}"])
    standing = f"{entry.standing}: " if entry.standing else ""
    facts = filter(
        None, [entry.evidence or _NO_EVIDENCE, _PROOFS.get(entry.proof or ""), entry.reason]
    )
    return f"{standing}{short_name(entry.name)} ({place}): {'; '.join(facts)}"
