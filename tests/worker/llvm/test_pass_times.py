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
