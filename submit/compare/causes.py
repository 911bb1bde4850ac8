"""What made a kernel worse, in words that are equal for all kernels with that cause."""

import re
from collections import defaultdict
from collections.abc import Iterable

from scheduler_core.results import Row
from scheduler_core.target.attributes import AGPR_ALLOC, NO_AGPR
from submit.compare.metrics import FINDINGS
from submit.compare.model import Change


def cause_of(change: Change, old: Row, new: Row, is_same_llvm: bool) -> str | None:
    """The most specific that the rows can tell."""
    if change.error:
        return "it fails: " + re.sub(r"%\w+|\b\d+\b", "N", change.error.replace(new.name, "F"))
    if change.blame and change.blame.evidence.startswith("our schedule"):
        return change.blame.evidence
    if attribute := attribute_cause(old, new, is_same_llvm):
        return attribute
    if "lds_bytes" in change.metrics and "waves" in change.decisive:
        before, after = change.metrics["lds_bytes"]
        return f"LDS changes by {after - before:+,.0f} bytes"
    for finding in change.findings:
        if finding.kind not in ("scratch-access", "agpr-copies"):  # those follow from registers
            return FINDINGS[finding.kind] + f" at {finding.file}:{finding.line}" * bool(
                finding.line
            )
    return f"registers are lost in the stage `{change.blame.stage}`" if change.blame else None


def shared_causes(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Those that several regressions have, the commonest first."""
    groups = defaultdict(list)
    for change in changes:
        if change.regression and change.cause:
            groups[change.cause].append(change)
    shared = ((cause, each) for cause, each in groups.items() if len(each) > 1)
    return dict(sorted(shared, key=lambda group: -len(group[1])))


def attribute_cause(old: Row, new: Row, is_same_llvm: bool) -> str | None:
    if old.budget is None or new.budget is None or old.is_built or new.is_built:
        return None
    before, after = old.budget.attributes, new.budget.attributes
    agprs = [(row.llvm.agpr or 0) if row.llvm else 0 for row in (old, new)]
    if NO_AGPR in before and AGPR_ALLOC not in after and agprs[1] > agprs[0] and not is_same_llvm:
        spelling = f'which it spells "{AGPR_ALLOC}"="0"'
        return f'the new LLVM ignores "{NO_AGPR}", {spelling}, and keeps half the budget for AGPRs'
    # Each LLVM infers some attributes for itself, so between two only a new budget tells.
    if not is_same_llvm and old.budget.registers == new.budget.registers:
        return None
    for name in sorted(before.keys() | after.keys(), reverse=True):
        if before.get(name) != after.get(name):
            values = (f'"{each[name]}"' if name in each else "none" for each in (before, after))
            return f'"{name}" has changed: {" → ".join(values)}'
    return None
