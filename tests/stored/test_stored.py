"""What users stored with a release opens whole in this one.

Each folder here was written by a release that changed what is stored. Never write one anew.
"""

import base64
import json
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from submit.report import FORMAT, encode_report, read_report
from tests.support.cli import gcnsched
from tests.support.redis import RedisServer
from worker.service.metrics.suites import read_suites
from worker.service.store.address import parse_address
from worker.service.store.connection import connect

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("format-*")), ids=lambda folder: folder.name
)


def assert_holds_all(opened, written):
    """A later release may add fields."""
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds_all(opened[key], value)
    elif isinstance(written, list):
        for pair in zip(opened, written, strict=True):
            assert_holds_all(*pair)
    else:
        assert opened == written


def restore(client, keys):
    for key, content in keys.items():
        for field, value in content.get("hash", {}).items():
            client.hset(key, field, base64.b64decode(value))
        for item in content.get("list", []):
            client.rpush(key, base64.b64decode(item))
        if "zset" in content:
            client.zadd(key, content["zset"])


def test_a_result_file_keeps_every_field(stored):
    path = stored / "result.json"
    opened = json.loads(msgspec.json.encode(read_report(path)))
    assert_holds_all(opened, json.loads(path.read_text()) | {"format": FORMAT})
    assert "No regression: 1 compared" in gcnsched("compare", path, path).stdout


def test_only_cycles_of_another_model_are_not_held_against_todays(stored, tmp_path):
    report, today = read_report(stored / "result.json"), tmp_path / "today.json"
    for row in report.functions:
        row.cycle_model, row.after = "gcnsched", replace(row.after, cycles=2 * row.after.cycles)
    today.write_bytes(encode_report(report))
    compared = gcnsched("compare", stored / "result.json", today, "--figures=estimate")
    is_left_out = "estimated cycles are not compared" in compared.stdout + compared.stderr
    assert is_left_out == stored.name.startswith("format-1")


def test_a_history_keeps_its_baseline_and_its_open_regression(stored, tmp_path):
    folder = shutil.copytree(stored / "nightly", tmp_path / "nightly")
    good, bad = json.loads((folder / "history/smoke/history.json").read_text())["nights"]
    tonight = gcnsched("nightly", folder / "nightly.toml", status=1).stdout
    assert f"against {good['name']}" in tonight
    assert f"First bad run: {bad['name']}" in tonight


def test_a_run_in_redis_gives_its_report_its_files_and_its_suite(stored, tmp_path):
    written = json.loads((stored / "redis.json").read_text())
    report = written["report"]
    with RedisServer() as server:
        restore(server.client, written["keys"])
        assert read_suites(connect(parse_address(server.url)))["smoke"].functions == 1
        outputs = ("--json", "-", "--emit-mir", tmp_path)
        collected = gcnsched("results", report["run"]["id"], "--redis", server.url, *outputs)
    assert_holds_all(json.loads(collected.stdout)["functions"], report["functions"])
    assert "S_ENDPGM" in (tmp_path / report["functions"][0]["mir"]["after"]).read_text()
