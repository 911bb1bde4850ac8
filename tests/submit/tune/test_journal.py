"""Stored runs are replayed only while the command would still give their answers."""

import os
import time
from pathlib import Path

import pytest

from scheduler_core.schedule_file import StoredSchedule
from submit.tune.benchmark import Benchmark
from submit.tune.journal import Journal, Stale

ORDER, WRONG = (StoredSchedule(f"k gfx90a {'0' * 32}", "O3", steps) for steps in ("1 0", "7 7 7"))
TRIALS = [], [WRONG], [ORDER], []
# The command names bench.sh, which reads `times` and `wrong`, and `log`, which it writes.
SCRIPT = """
grep -qf wrong "$GCNSCHED_SCHEDULES" && exit 1
echo kernel,nanoseconds | cat - times > "$GCNSCHED_TIMES/times.csv"
echo done
"""


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    """That of a session which was interrupted after four runs."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"bench.sh": SCRIPT, "times": "k,1000\n", "wrong": "O3 7 7 7\n"}.items():
        Path(name).write_text(text)
    benchmark, journal = Benchmark("sh bench.sh >>log", Path("j"), 60), Journal(Path("j"))
    journal.confirm_kernels(["k"])
    assert [bool(journal.record(each, benchmark).trace) for each in TRIALS] == [1, 0, 1, 1]
    return benchmark


def resume(benchmark, kernels=("k",), trials=TRIALS):
    journal = Journal(Path("j"))
    journal.resume(benchmark)
    journal.confirm_kernels(kernels)
    return [journal.replay(each) is not None for each in [*trials, []]]


def test_an_unchanged_command_resumes_despite_noise_and_its_own_output(benchmark):
    Path("times").write_text("k,1030\n")
    assert resume(benchmark) == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        pytest.param("bench.sh", SCRIPT + "# mended", "bench.sh has changed", id="script"),
        pytest.param("times", "k,1300\n", "no longer gives", id="a-gain-is-now-a-loss"),
        pytest.param("times", "k,1000\nnew,1\n", "no longer gives", id="another-kernel-runs"),
        pytest.param("wrong", "nothing\n", "no longer gives", id="a-failure-is-mended"),
        pytest.param("wrong", "O3\n", "no longer gives", id="it-now-fails"),
    ],
)
def test_a_changed_command_starts_afresh(benchmark, file, text, cause):
    Path(file).write_text(text)
    with pytest.raises(Stale, match=cause):
        resume(benchmark)


def test_runs_of_sixty_days_ago_are_stale(benchmark):
    for file in Path("j").iterdir():
        os.utime(file, (time.time() - 60 * 86400,) * 2)
    with pytest.raises(Stale, match="over a day old"):
        resume(benchmark)


def test_other_kernels_or_orders_start_afresh(benchmark):
    with pytest.raises(Stale, match="kernels of the inputs have changed"):
        resume(benchmark, kernels=("k", "added"))
    with pytest.raises(Stale, match="other orders"):
        resume(benchmark, trials=([], [ORDER]))


def test_a_damaged_run_and_all_after_it_are_run_again(benchmark):
    Path("j/3.run").write_bytes(b"")
    assert resume(benchmark) == [True, True, True, False, False]
