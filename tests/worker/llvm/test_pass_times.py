import pytest

from worker.llvm.pass_times import slowest_passes

WALL = "   0.5000 (100.0%)"
DASHES = "        -----     "


@pytest.mark.parametrize(
    ("columns", "seconds"),
    [
        pytest.param(
            f"   0.2000 ( 40.0%)   0.1000 (100.0%)   0.3000 (  9.0%){WALL}", 0.3, id="all"
        ),
        pytest.param(f"   0.2000 ( 40.0%){DASHES}   0.2000 ( 40.0%){WALL}", 0.2, id="no-system"),
        pytest.param(f"{DASHES}{DASHES}{WALL}", 0, id="cpu-time-rounds-to-nothing"),
        pytest.param(WALL, 0, id="no-cpu-time"),
    ],
)
def test_every_layout_of_llvms_columns_is_read(columns, seconds):
    report = f"Pass execution timing report\n{columns}  Greedy #2\n{columns}  Total\n"
    assert slowest_passes(report) == {"Greedy": seconds}


def test_the_scheduler_gets_back_the_time_that_a_fork_has_taken_from_its_timer():
    name = "Machine Instruction Scheduler"
    for cpu, seconds in (("  -0.4000 (-80.0%)", 0.1), (DASHES, 0)):
        report = f"Pass execution timing report\n{cpu}{WALL}  {name}\n{cpu}{WALL}  Total\n"
        assert slowest_passes(report, seconds_before_fork=0.5) == {name: seconds}
