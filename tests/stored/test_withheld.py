"""Rows of earlier releases say only in a sentence why an order is withheld."""

import json
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from scheduler_core.results import WithheldReason
from submit.migration import read_result
from submit.report import read_report
from worker.protocol import ShardResult
from worker.service.store.records import pack

# These are as they were released. Never reword them.
RELEASED = {
    "final-check": "warning: nothing ships, since WHY",
    "lost-in-mir": "warning: do not run code made from this MIR: WHY",
    "verifier-fails": (
        "warning: even LLVM's own code fails its verifier, so no order of ours ships: WHY"
    ),
    "too-large": "llc's verifier would need too much memory for it, so no order of ours ships",
    "not-searched": "not searched, since it has next to none of the measured time",
    "not-scheduled": "LLVM does not schedule this function, so neither does the plug-in",
    "callee": "left to LLVM's scheduler, since its order would change the code of its callers",
    "triton": "left to Triton's scheduler, since WHY",
    "stored-refused": "warning: the stored schedule is refused, so LLVM's ships: WHY",
    "stored-wrong": ("warning: the stored schedule may make wrong code, so refresh its file: WHY"),
}
HARMLESS = "warning: the stored schedule is stale, so LLVM's ships"


def opened_with(notes, stored, tmp_path):
    report = json.loads((Path(__file__).parent / stored / "result.json").read_text())
    report["functions"][0]["notes"] = notes
    (path := tmp_path / "result.json").write_text(json.dumps(report))
    return read_report(path).functions[0]


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_each_released_sentence_gives_its_reason(stored, tmp_path):
    notes = [HARMLESS, *RELEASED.values()]
    row = opened_with(notes, stored, tmp_path)
    expected = [(reason, "WHY" * note.endswith("WHY")) for reason, note in RELEASED.items()]
    assert [(each.reason, each.detail) for each in row.withheld] == expected
    assert list(row.notes) == notes
    assert RELEASED.keys() <= set(get_args(WithheldReason))


def test_a_run_in_redis_gets_its_reasons_too(tmp_path):
    row = msgspec.structs.replace(
        opened_with([], "format-2", tmp_path), notes=(RELEASED["callee"],)
    )
    (opened,) = read_result(pack(ShardResult(rows=[row])), 2).rows
    assert [each.reason for each in opened.withheld] == ["callee"]
