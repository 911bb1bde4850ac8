"""The cause that a user reads, and its line, for edits whose effect is known by construction."""

import json
import re

import pytest

from tests.support.cli import gcnsched
from tests.support.hip import device_assembly
from tests.support.llc import CASES

FOLDER = CASES / "gate"
FLAGS = f"--compile-flags=-nogpuinc -nogpulib -I{FOLDER}"


def compared(folder, mcpu, old, new, options=("", "")):
    """The comparison of two checkouts, as JSON and as text. Each has its files, with `k.hip`."""
    for side, files, more in zip(("old", "new"), (old, new), options, strict=True):
        (root := folder / side).mkdir()
        for name, text in files.items():
            (root / name).write_text(text)
        how = f"--mcpu={mcpu}", FLAGS, "--strategy=llvm", "--verify", *more.split()
        gcnsched("submit", "k.hip", *how, f"--json=../{side}.json", cwd=root)
    done = gcnsched("compare", "old.json", "new.json", "--json=c.json", cwd=folder, status=None)
    return json.loads((folder / "c.json").read_text()), done.stdout


def case(name, macro=""):
    """The macro takes the place of the first line, a comment, so that no line moves."""
    text = (FOLDER / f"{name}.hip").read_text()
    return {"k.hip": f"#define {macro}\n" + text.partition("\n")[2] if macro else text}


def explained(name, mcpu, *options):
    arguments = f"{name}.hip", "k", f"--mcpu={mcpu}", FLAGS, *options
    return gcnsched("explain", *arguments, cwd=FOLDER).stdout


@pytest.mark.parametrize(
    ("name", "mcpu", "old", "new", "listed", "words", "line"),
    [
        ("shuffle", "gfx942", "", "PERMUTE", "hurt", "permutes through LDS", 6),
        ("flat", "gfx942", "", "FLAT", "changed", "more flat accesses", 16),
        ("no_restrict", "gfx90a", "R __restrict", "R", "hurt", "waits for loads", 5),
    ],
)
def test_what_has_changed_is_named(name, mcpu, old, new, listed, words, line, tmp_path):
    (change,) = compared(tmp_path, mcpu, case(name, old), case(name, new))[0][listed]
    assert words in change["cause"]
    assert (change["file"], change["line"]) == ("k.hip", line)


def test_the_time_of_inlined_code_is_at_its_own_line():
    heaviest = re.search(r"\d+%  inline_line.hip:(\d+)", explained("inline_line", "gfx942"))
    assert heaviest[1] == "6"


def test_the_one_variable_index_is_named_and_not_the_unrolled_loops():
    text = explained("dyn_index", "gfx1100")
    assert re.findall(r"indexed by a variable at (\S+):", text) == ["dyn_index.hip:14"]
    assert re.search(r"Make each index at \S*dyn_index.hip:14 a constant", text)
    assert str(FOLDER) not in text
    assert "Unroll the loops" not in text


def test_an_index_that_a_loop_counts_is_named_at_its_access(tmp_path):
    lines = [
        'extern "C" __attribute__((global)) void k(float *p, int n) {',
        "  float a[128], x = 0;",
        "  for (int i = 0; i < n; i++)",
        "    a[i] = x = 1 / (x + p[64 * i]);",
        "  for (int i = n - 2; i >= 0; i--)",
        "    p[64 * i] = x = x * a[i] + 1;",
        "}",
    ]
    (tmp_path / "k.hip").write_text("\n".join(lines))
    flags = "--compile-flags=-O3 -nogpuinc -nogpulib"
    text = gcnsched("explain", "k.hip", "k", "--mcpu=gfx908", flags, cwd=tmp_path).stdout
    assert re.findall(r"indexed by a variable at \S*k.hip:(\d+)", text) == ["4", "6"]


def test_spills_that_cost_nothing_get_no_advice():
    """They lie outside a loop that waits for memory."""
    flags = f"{FLAGS} -DN=108"
    text = explained("sgpr_noise", "gfx942", flags, "--verify", "--strategy=llvm")
    assert "next to none of the modelled time" in text
    assert "Keep fewer uniform values live" not in text


def test_a_stub_is_not_taken_to_live_on_in_its_callee(tmp_path):
    found, _ = compared(tmp_path, "gfx1100", case("stub"), case("stub", "GONE"))
    assert [(each["name"], each["possible_pairs"]) for each in found["removed"]] == [("unused", [])]


NAMES_A_REGISTER = """#include "mini.h"
KERNEL(%d) k(float *p) {
  asm volatile("" ::: "v%d");
  p[gid() * 1024 + tid()] += 1;
}
"""


@pytest.mark.parametrize(
    ("size", "highest", "waves"),
    [
        pytest.param(1024, (71, 127), None, id="one-group-either-way"),
        pytest.param(1024, (63, 71), [8, 4], id="the-second-group-is-lost"),
        pytest.param(256, (71, 127), [7, 4], id="groups-of-one-wave-for-each-simd"),
    ],
)
@pytest.mark.extended(after=1)
def test_waves_count_in_whole_groups(size, highest, waves, tmp_path):
    sources = [NAMES_A_REGISTER % (size, each) for each in highest]
    by_clang = [
        re.search(r"Occupancy: (\d+)", device_assembly(e, "gfx942", f"-I{FOLDER}")) for e in sources
    ]
    assert int(by_clang[0][1]) > int(by_clang[1][1])
    files = ({"k.hip": each} for each in sources)
    found, _ = compared(tmp_path, "gfx942", *files, [f"--workgroup-size={size}"] * 2)
    assert [each["metrics"]["waves"] for each in found["hurt"]] == ([waves] if waves else [])


SUM = """KERNEL(256) k(const float *in, float *out) {
  float sum = 0;
  const float *own = in + gid() * 65536 + tid();
  _Pragma("%s")
  for (int i = 0; i < 256; i++) {
    sum += own[i * 256];
  }
  out[gid() * 256 + tid()] = twice(sum);
}
"""
HELPER = '#include "mini.h"\nDEV float twice(float x) { return x * x + __builtin_sqrtf(x); }\n'


def test_code_that_has_moved_to_another_file_is_followed(tmp_path):
    rest = "int unrelated;\n"
    old = {"k.hip": HELPER + SUM % "nounroll" + rest}
    new = {"k.hip": f'{HELPER}#include "sum.h"\n{rest}', "sum.h": SUM % "unroll 16"}
    options = ["--grid=8 --workgroup-size=256"] * 2
    (helped,) = compared(tmp_path, "gfx942", old, new, options)[0]["helped"]
    assert (helped["file"], helped["line"]) == ("sum.h", 6)
    assert helped["edit"] == {"file": "sum.h", "line": 4}


SCALE = """#include "mini.h"
__attribute__((global)) void k(float *p, %s n) {
  %s
}
"""


def test_more_groups_are_the_cause_where_the_edit_only_shares_out_the_work(tmp_path):
    loop = (
        '_Pragma("nounroll") for (int i = 0; i < 16; i++) p[(gid() * 16 + i) * 256 + tid()] *= n;'
    )
    old = {"k.hip": SCALE % ("int", loop)}
    new = {"k.hip": SCALE % ("float", "p[gid() * 256 + tid()] *= n;")}
    options = [f"--grid={groups} --workgroup-size=256" for groups in (128, 2048)]
    found, text = compared(tmp_path, "gfx942", old, new, options)
    (helped,) = found["helped"]
    assert "grid 128x1x1 → 2048x1x1" in helped["cause"]
    assert "had other parameters" in text


def test_counts_are_for_equal_work_if_a_wave_now_does_less(tmp_path):
    loop = "UNROLL for (int i = 0; i < 16; i++) p[(gid() * 16 + i) * 256 + tid()] *= n;"
    old = {"k.hip": SCALE % ("float", loop)}
    divide = "UNROLL for (int i = 0; i < 32; i++) p[gid() * 256 + tid()] /= n;"
    new = {"k.hip": SCALE % ("float", divide)}
    options = [f"--grid={groups} --workgroup-size=256" for groups in (128, 2048)]
    found, text = compared(tmp_path, "gfx942", old, new, options)
    code = device_assembly(new["k.hip"], "gfx942", f"-I{FOLDER}")
    steps = len(re.findall(r"\tv_div_", code))
    assert f"divisions (0 → {16 * steps:,} for the work of one old wave)" in text
    (hurt,) = found["hurt"]
    assert sum(each["share"] for each in hurt["differences"]) <= hurt["time"][0]


CHASE = """#include "mini.h"
KERNEL(1024) k(float *p) {
  LDS float kept[%d];
  kept[tid()] = p[tid()]; sync();
  float x = kept[tid() ^ 1];
  _Pragma("nounroll") for (int i = 0; i < 64; i++) x += p[(gid() %% 64 * 64 + i) * 256 + tid()];
  p[gid() * 256 + tid()] = x;
}
"""


def test_lds_is_the_cause_though_larger_groups_than_the_launchs_would_lose_no_wave(tmp_path):
    """Of 64 KiB, four groups fit and then two. Two of 1,024 work-items would fill the CU."""
    files = ({"k.hip": CHASE % size} for size in (4096, 8192))
    found, text = compared(tmp_path, "gfx942", *files)
    (hurt,) = found["hurt"]
    assert (hurt["cause"], hurt["line"]) == ("LDS changes by +16,384 bytes", 3)
    assert "waves in groups of 256x1x1: 4 → 2" in text


COPIES = """#include "mini.h"
KERNEL(256) by_columns(const float *in, float *out) {
  out[gid() * 256 + tid()] = in[tid() * 16384 + gid()];
}
KERNEL(256) by_rows(const float *from, float *to) {
  unsigned i = gid() * 256 + tid();
  to[i] = from[i];
}
"""


def test_a_gain_by_another_kernel_is_at_a_line_of_that_kernel(tmp_path):
    compared(tmp_path, "gfx942", {"k.hip": COPIES}, {"k.hip": COPIES})
    arguments = "old.json", "new.json", "--pair=by_columns=by_rows", "--json=-"
    (helped,) = json.loads(gcnsched("compare", *arguments, cwd=tmp_path).stdout)["helped"]
    assert (helped["name"], helped["line"]) == ("by_rows", 7)


STRIDED = """#include "mini.h"
__attribute__((global)) void k(const float *in, float *out, unsigned rows%s) {
  unsigned i = gid() * 256 + tid();
  out[i] = in[%s];
}
"""


@pytest.mark.parametrize(("arguments", "listed"), [("", "unsure"), ("_,_,64,1", "changed")])
def test_a_guess_for_a_new_parameter_fails_nothing(arguments, listed, tmp_path):
    """The host passes a step of 1, so both versions read the same addresses."""
    old = {"k.hip": STRIDED % ("", "i + 4096 / rows")}
    new = {"k.hip": STRIDED % (", unsigned step", "i * step + 4096 / rows")}
    options = ["--arguments=_,_,64", f"--arguments={arguments}"] if arguments else ["", ""]
    found, _ = compared(tmp_path, "gfx942", old, new, options)
    assert (found["regressions"], len(found[listed])) == (0, 1)


def test_times_that_are_not_compared_give_no_cause(tmp_path):
    """The trips come from data, and a trip of the new loop reads four times as much."""
    loop = '_Pragma("nounroll") for (int i = 0; i < (int)p[0]; i += %d) '
    loop += "((%s *)p)[i * 256 + tid()] *= n;"
    files = ({"k.hip": SCALE % ("float", loop % each)} for each in [(1, "float"), (4, "f4")])
    found, text = compared(tmp_path, "gfx942", *files)
    assert [(each["doubt"], each["cause"]) for each in found["unsure"]] == [("guessed-trips", None)]
    assert "of the old time" not in text
