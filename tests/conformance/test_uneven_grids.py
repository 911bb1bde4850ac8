"""A launch takes the time of the groups that have work, wherever in the grid those lie."""

from itertools import product
from random import Random

import pytest

from scheduler_core.target.module_target import Launch
from tests.support.timing import executed_hip

TRIPS = 400
# Each is an expression in C and in Python alike, for the trips of the group at x and y.
PATTERNS = {
    "a triangle": "(y <= x) * N",
    "a triangle without its diagonal": "(y < x) * N",
    "the other triangle": "(y > x) * N",
    "a mirrored triangle": "(x + y < W - 1) * N",
    "a band": "(x < y + 6) * (y < x + 6) * N",
    "a band off the diagonal": "(x > y + 2) * (x < y + 12) * N",
    "a chessboard": "(x + y) % 2 * N",
    "every seventh column": "(x % 7 == 0) * N",
    "a box in a corner": "(x < 20) * (y < 30) * N",
    "a box in the far corner": "(x > 40) * (y > 40) * N",
    "a frame": "((x < 6) + (y < 6) > 0) * N",
    "more work away from the diagonal": "(1 + (x > y) * (x - y) + (y > x) * (y - x)) * 20",
    "more work in every third column": "(1 + (x % 3 == 1) * 30) * 20",
    "a triangle with more work in its corner": "(y <= x) * (1 + x - y) * 20",
}
KERNEL = """KERNEL(256) k(const float *in, float *out) {{
  int x = gid(), y = __builtin_amdgcn_workgroup_id_y(), N = {trips}, W = {width};
  int trips = {pattern};
  if (trips == 0) return;
  int at = (y * W + x) * 256 + tid();
  float value = in[at];
  _Pragma("nounroll") for (int i = 0; i < trips; i++)
    _Pragma("unroll") for (int j = 0; j < 8; j++) value = value * value + 1;
  out[at] = value;
}}"""


def launched(pattern, mcpu, width, height, trips=TRIPS):
    source = KERNEL.format(pattern=pattern, width=width, trips=trips)
    launch = Launch(0, (256, 1, 1), (width, height, 1))
    return executed_hip(source, mcpu, launch).figures().launch


@pytest.mark.parametrize("name", PATTERNS)
def test_the_time_is_that_of_the_same_work_in_even_groups(name):
    random = Random(name)
    mcpu, width = random.choice(["gfx90a", "gfx942", "gfx1100"]), random.randrange(64, 200)
    trips = compile(PATTERNS[name], name, "eval")
    places = product(range(width), repeat=2)
    work = [eval(trips, {"x": x, "y": y, "N": TRIPS, "W": width}) for x, y in places]
    busy = sum(each > 0 for each in work)
    found = launched(PATTERNS[name], mcpu, width, width)
    even = launched("N", mcpu, busy, 1, round(sum(work) / busy))
    assert found.seconds == pytest.approx(even.seconds, rel=0.3)
    if "more work" not in name:
        assert found.read_bytes == pytest.approx(busy * 256 * 4, rel=0.3)


@pytest.mark.parametrize("place", ["(x == 0) * (y == 0)", "(x == W - 1) * (y == W - 1)"])
def test_one_group_with_work_takes_its_own_time(place):
    alone = launched("N", "gfx90a", 1, 1, 20_000).seconds
    found = launched(f"{place} * N", "gfx90a", 40, 40, 20_000).seconds
    assert found == pytest.approx(alone, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_groups_that_compute_do_not_hide_those_that_write(seed):
    random = Random(seed)
    trips, rows, first = random.randrange(50, 400), random.randrange(32, 128), seed % 2
    source = f"""KERNEL(256) k(float *out, int computing) {{
      bool computes = {"gid() < computing" if first else "gid() >= 12288"};
      float value = tid();
      _Pragma("nounroll") for (int i = 0; i < (computes ? {trips} : 2); i++) value *= value + 1;
      _Pragma("nounroll") for (long row = 0; row < (computes ? {seed // 2} : {rows}); row++)
        out[(gid() * 128L + row) * 256 + tid()] = value;
    }}"""
    mixed, writing = (
        executed_hip(source, "gfx942", Launch(0, (256, 1, 1), (12288 + more, 1, 1), (None, more)))
        .figures()
        .launch
        for more in (4096, 0)
    )
    assert mixed.written_bytes == pytest.approx(12288 * rows * 1024, rel=0.15)
    assert mixed.seconds >= 0.9 * writing.seconds
