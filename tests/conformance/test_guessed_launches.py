"""With no recording, a kernel is timed with its main loop running, or else not at all."""

from random import Random

import pytest

from scheduler_core.target.module_target import Launch
from tests.support.timing import executed_hip, runs_of

GPUS = ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
BOUNDS = ["shape.z", "lengths[1] - lengths[0]", "end - begin", "count / (begin + 1)", "count"]
GUARDS = [
    "mode == 3",
    "mode < 16",
    "begin < end",
    "shape.x > shape.y",
    "lengths[gid()] > 0",
    "gid() > 0",
    "__builtin_amdgcn_readfirstlane(tid()) >= 128",
    "(long)lengths[2] * count / 64 > 1",
]


def kernel(bound, guards):
    work = "".join(f"s[{n % 4}] = s[{n % 4}] * v + s[{(n + 1) % 4}];" for n in range(40))
    return f"""struct Shape {{ int x, y, z; }};
    KERNEL(256) k(const float *a, float *out, const int *lengths, Shape shape, int begin, int end,
                  int count, int mode, int stride) {{
      float s[4] = {{}};
      if ({" && ".join(guards)}) _Pragma("nounroll") for (int i = 0, n = {bound}; i < n; i++) {{
        float v = a[tid() * stride + i]; asm volatile("v_nop"); {work} }}
      for (int j = 0; j < 4; j++) if (tid() + j < count) out[tid() * 4 + j] = s[j];
    }}"""


@pytest.mark.parametrize("seed", range(24))
def test_guesses_reach_the_main_loop(seed):
    random = Random(seed)
    source = kernel(random.choice(BOUNDS), ["true", *random.sample(GUARDS, random.randint(0, 3))])
    execution = executed_hip(source, GPUS[seed % len(GPUS)])
    assert runs_of(execution, "v_nop") >= 8
    assert execution.figures().launch.hot_loop.trips >= 16


def test_arguments_that_are_not_to_blame_keep_their_defaults():
    launch = executed_hip(kernel("count", ["mode == 3"]), "gfx942").figures().launch
    assert launch.hot_loop.trips == 4096
    assert "unknown-arguments" in launch.assumed
    assert "addresses" not in launch.assumed


def test_a_kernel_whose_work_no_guess_reaches_has_no_time():
    figures = executed_hip(kernel("count", ["gid() == 7"]), "gfx942").figures()
    assert (figures.time, figures.launch, figures.findings) == (None, None, ())
    assert figures.no_time.reason == "skipped-work"


def test_a_loop_that_the_real_launch_skips_is_no_guess():
    launch = Launch(None, (256, 1, 1), (64, 1, 1), (None, None, None, None, 0, 0, 0, 0, 1))
    execution = executed_hip(kernel("count", ["true"]), "gfx942", launch)
    assert runs_of(execution, "v_nop") == 0
    assert execution.figures().launch.seconds > 0


def test_no_guess_leads_into_the_report_of_an_error():
    source = """KERNEL(256) k(float *p, int n) {
      if (n % 64) { _Pragma("nounroll") for (int i = 0; i < n; i++) asm volatile("v_nop\\nv_nop");
                    __builtin_trap(); }
      p[tid()] = 1; }"""
    execution = executed_hip(source, "gfx942")
    assert runs_of(execution, "v_nop") == 0
    assert execution.figures().launch.written_bytes > 0


def test_a_guess_that_lets_a_wave_in_past_a_loops_end_does_not_make_its_counter_wrap():
    source = """KERNEL(256) k(const int *go, unsigned begin, unsigned end) {
      if (*go) _Pragma("nounroll") do asm volatile("v_nop"); while (++begin != end); }"""
    execution = executed_hip(source, "gfx942")
    assert 2 < runs_of(execution, "v_nop") < 64
    assert "trips" in execution.figures().launch.assumed


@pytest.mark.parametrize("border", ["return", "out[at] = in[at]"])
@pytest.mark.parametrize("axes", ["x", "xy", "xyz"])
def test_a_stencil_is_timed_in_its_interior(axes, border):
    places = "".join(
        f"int {axis} = __builtin_amdgcn_workgroup_id_{axis}() * {1 if axis == 'z' else 256}"
        f" + __builtin_amdgcn_workitem_id_{axis}();"
        for axis in axes
    )
    inside = " && ".join(
        f"{axis} >= 400 / {100 if axis == 'z' else 2} && {axis} < n" for axis in axes
    )
    work = "".join(f"sum = sum * sum + in[at + {7 * n} * n];" for n in range(40))
    source = f"""KERNEL(256) k(const float *in, float *out, int n) {{
      {places} int at = {" + n * ".join(axes)}; float sum = 0;
      if ({inside}) {{ asm volatile("v_nop"); {work} out[at] = sum; }} else {border}; }}"""
    assert runs_of(executed_hip(source, "gfx1100"), "v_nop") == 1


@pytest.mark.parametrize("mcpu", GPUS)
@pytest.mark.parametrize("index", ["tid()", "0"])
@pytest.mark.parametrize(
    ("kind", "limit", "is_the_librarys"),
    [("float", "0x1p17f", True), ("double", "0x1p30", True), ("float", "0x1p16f", False)],
)
def test_an_unknown_angle_is_not_huge(kind, limit, is_the_librarys, index, mcpu):
    """The device library's sine starts so."""
    source = f"""KERNEL(256) k(const {kind} *__restrict in, {kind} *out) {{
      {kind} x = in[{index}];
      if (__builtin_elementwise_abs(x) < {limit}) asm volatile("s_sleep 1");
      else {{ _Pragma("unroll") for (int i = 0; i < 30; i++) asm volatile("v_nop"); }}
      out[tid()] = x;
    }}"""
    execution = executed_hip(source, mcpu)
    assert runs_of(execution, "v_nop") == (0 if is_the_librarys else 30)
    assert runs_of(execution, "s_sleep") == 1 or not is_the_librarys
    assumed = {"angles", "branches"}.intersection(execution.figures().launch.assumed)
    assert assumed == {"angles" if is_the_librarys else "branches"}


def test_a_loop_that_only_the_first_group_skips_is_run():
    work = "".join(f"x = x * x + {n};" for n in range(40))
    loop = '_Pragma("nounroll") for (int i = 0; i < {}; i++) {{ asm volatile("{}"); {} }}'.format
    source = f"""KERNEL(256) causal(float *p) {{ float x = *p;
      {loop("gid()", "v_nop", work)} {loop(2, "s_nop 5", work)} *p = x; }}"""
    assert runs_of(executed_hip(source, "gfx942"), "v_nop") > 0


@pytest.mark.parametrize("way", ["s_cbranch_scc0", "s_cbranch_scc1"])
def test_a_loop_that_data_ends_through_a_flag_has_the_guessed_trips(way):
    lines = f"""1: v_nop; s_add_u32 s20, s20, 1; s_mov_b32 s21, 0; s_cmp_eq_u32 %0, s20; {way} 2f
      s_mov_b32 s21, 1; 2: s_cmp_eq_u32 s21, 0; s_cbranch_scc1 1b"""
    text = lines.replace("\n", ";").replace(";", "\\n")
    source = f"""KERNEL(256) k(const int *p) {{
      asm volatile("s_mov_b32 s20, 0\\n{text}" :: "s"(*p) : "s20", "s21", "scc"); }}"""
    assert 16 <= runs_of(executed_hip(source, "gfx942"), "v_nop") < 100
