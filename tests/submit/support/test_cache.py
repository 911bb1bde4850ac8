import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import diskcache
import pytest

from scheduler_core.errors import InputError
from scheduler_core.options import Options
from scheduler_core.results import Row
from submit.run.placement import Placement
from submit.run.plan import plan
from submit.support.cache import DiskCache
from tests.support.cli import rows_by_name, stable_rows, submit
from tests.support.sharding import TRIPLE, owned, printed, source
from worker.cache_entry import entries_of, seal, unseal
from worker.protocol import Job, Shard, ShardResult

MODULE = (
    TRIPLE
    + """
define void @callee(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @caller(ptr addrspace(1) %p) {
  call void @callee(ptr addrspace(1) %p)
  ret void
}
define amdgpu_kernel void @other(ptr addrspace(1) %p) {
  store i32 2, ptr addrspace(1) %p, !nontemporal !{i32 1}
  ret void
}
"""
)
ALL = {"callee", "caller", "other"}
BRANCHES = """
define void @branches(i1 %c) {
entry:
  br i1 %c, label %then, label %done
then:
  call void asm sideeffect "here: ; preds = one", ""()
  br label %done
done:
  ret void
}
"""
WRITER = """
import sys
from pathlib import Path
from submit.support.cache import DiskCache
for n in range(40):
    with DiskCache(Path(sys.argv[1])) as cache:  # Clients meet most often while one opens it.
        cache.put_many({f"{sys.argv[2]}-{n}": bytes([n]) * 500})
        assert cache.get_many([f"{sys.argv[2]}-{n}"]) == [bytes([n]) * 500], cache.warning
"""


@pytest.fixture(scope="module")
def text():
    return printed(MODULE)


@pytest.fixture
def cache(tmp_path):
    with DiskCache(tmp_path / "cache") as opened:
        yield opened


def computed(cache, module, job=None, build="llvm-a", failing=(), **options):
    """Plan a run, store a row for each function that it would compute, and name those."""
    job = job or Job()
    names = set()
    for shard in plan([module], job, place=lambda _: Placement(build, cache=cache), **options):
        if isinstance(shard, Shard):
            rows = [Row(module="m", name=name, mcpu="", strategy="") for name in owned(shard)]
            for row in rows:
                if row.name in failing:
                    row.status, row.failure = "failed", "timeout"
            cache.put_many(entries_of(shard, ShardResult(rows=rows), job, build))
            names.update(owned(shard))
    return names


@pytest.mark.parametrize(
    ("fields", "choices", "expected"),
    [
        ({}, {}, set()),
        ({"name": "moved.ll"}, {}, set()),
        ({}, {"job": Job(time_limit_seconds=1, memory_limit_mib=1)}, set()),
        ({"mcpu": "gfx942"}, {}, ALL),
        ({"dynamic_lds_bytes": 1}, {}, ALL),
        ({}, {"build": "llvm-b"}, ALL),
        ({}, {"job": Job(verify=True)}, ALL),
        ({}, {"job": Job(llc_args=("-enable-ipra=0",))}, ALL),
        ({}, {"job": Job(options=Options(effort=11))}, ALL),
        ({}, {"job": Job(emit_mir=True)}, ALL),
    ],
)
def test_the_key_holds_what_decides_a_row_and_no_more(cache, text, fields, choices, expected):
    assert computed(cache, source(text)) == ALL
    assert computed(cache, source(text, **fields), **choices) == expected


def test_a_failed_function_is_tried_again(cache, text):
    computed(cache, source(text), failing={"caller"})
    assert computed(cache, source(text)) == {"caller"}


def test_a_filtered_run_does_not_hide_the_rest_of_its_unit(cache):
    recursive = source(printed(MODULE.replace("store i32 1,", "store ptr @caller,")))
    assert computed(cache, recursive, is_wanted="caller".__eq__) == {"caller"}
    assert computed(cache, recursive) == ALL


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE Cache SET value = substr(value, 1, 20)",
        "UPDATE Cache SET value = CAST(replace(value, 'ok', 'no') AS BLOB)",
        "UPDATE Cache SET value = 7",
        pytest.param(
            "UPDATE Cache SET mode = 4, value = CAST('cos\n_exit\n(I9\ntR.' AS BLOB)", id="pickle"
        ),
        "ALTER TABLE Cache RENAME COLUMN value TO other",
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, text, damage):
    computed(cache, source(text))
    with closing(sqlite3.connect(cache.folder / "cache.db")) as database, database:
        database.execute(damage)
    assert computed(cache, source(text)) == ALL
    assert computed(cache, source(text)) == set()


def test_an_entry_under_another_key_is_a_miss():
    entry = seal("a", b"rows")
    assert (unseal("a", entry), unseal("b", entry)) == (b"rows", None)


@pytest.mark.parametrize("keep", [0, 50, 5000])
def test_a_damaged_file_is_started_afresh(cache, text, keep):
    computed(cache, source(text))
    cache.close()
    file = cache.folder / "cache.db"
    file.write_bytes(file.read_bytes()[:keep] + b"\xff" * 30_000)
    assert computed(cache, source(text)) == ALL
    assert computed(cache, source(text)) == set()


def test_an_unusable_folder_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    with DiskCache(tmp_path / "file" / "cache") as cache:
        cache.put_many({"key": b"value"})
        assert cache.get_many(["key"]) == [None]
        assert "cannot use the cache: Not a directory" in cache.warning


def test_the_cap_drops_what_has_gone_unused_for_longest(tmp_path):
    value = random.Random(0).randbytes(3000)
    with DiskCache(tmp_path, max_bytes=200_000) as cache:
        for number in range(150):
            cache.put_many({f"entry-{number}": value})
            assert cache.get_many(["entry-0"]) == [value]
            assert (cache.folder / "cache.db").stat().st_size <= 200_000
        cache.put_many({"huge": bytes(300_000)})
        assert cache.get_many(["entry-1", "huge", "entry-149"]) == [None, None, value]


def test_the_environment_sets_the_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("GCNSCHED_CACHE_MIB", "1")
    with DiskCache(tmp_path) as cache:
        cache.put_many({"fits": bytes(1000), "does not": bytes(1 << 20)})
        assert cache.get_many(["fits", "does not"]) == [bytes(1000), None]
    monkeypatch.setenv("GCNSCHED_CACHE_MIB", "1G")
    with pytest.raises(InputError, match="GCNSCHED_CACHE_MIB"):
        DiskCache(tmp_path)


def test_clients_share_a_cache(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with DiskCache(tmp_path) as cache:
        assert None not in cache.get_many([f"{name}-{n}" for name in "abc" for n in range(40)])


def test_a_client_waits_for_a_lock_that_it_meets_while_it_opens_the_cache(tmp_path, monkeypatch):
    """The lock is taken just before the one step of opening that diskcache does not try again."""
    step = diskcache.Cache.drop_tag_index

    def step_under_a_lock(store):
        monkeypatch.undo()
        with closing(sqlite3.connect(tmp_path / "results" / "cache.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            step(store)

    monkeypatch.setattr(diskcache.Cache, "drop_tag_index", step_under_a_lock)
    with DiskCache(tmp_path) as cache:
        cache.put_many({"key": b"value"})
        assert (cache.get_many(["key"]), cache.warning) == ([b"value"], None)


def test_a_run_recomputes_an_edited_function_and_its_callers(tmp_path):
    first, second = tmp_path / "first.ll", tmp_path / "second.ll"
    first.write_text(MODULE)
    second.write_text(MODULE.replace("%p\n  ret", "%p, !noalias !{}\n  ret", 1))
    cold = submit(first, "--mcpu", "gfx90a")
    edited = submit(second, "--mcpu", "gfx90a")
    assert not any(row["timing"]["cached"] for row in cold["functions"])
    assert [name for name, row in rows_by_name(edited).items() if row["timing"]["cached"]] == [
        "other"
    ]
    assert stable_rows(edited)[2] == stable_rows(cold)[2] | {"module": "second.ll"}


def test_the_order_of_use_lists_is_no_edit_but_a_string_that_looks_like_it_is(cache):
    text = printed(TRIPLE + BRANCHES)
    turned = text.replace("preds = %then, %entry", "preds = %entry, %then")
    assert turned != text
    assert computed(cache, source(text)) == {"branches"}
    assert computed(cache, source(turned)) == set()
    assert computed(cache, source(text.replace("preds = one", "preds = two"))) == {"branches"}
