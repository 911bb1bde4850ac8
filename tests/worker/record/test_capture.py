"""What one launch leaves in a recording, and what the model then makes of it."""

import random
import struct
from functools import cache
from itertools import accumulate

import pytest

from submit.inputs.recording_file import read_recording
from tests.support.device_memory import Memory, capture
from tests.support.hip import MINI, assembled, device_assembly
from tests.support.recordings import recording
from tests.support.timing import executed, runs_of
from worker.record.capture import RecordedCode

SOURCE = (
    MINI
    + """
struct Entry { int length; unsigned secret[3]; };
struct Batch { const signed char **offsets; int *last; };
KERNEL(64) walk(const Entry *entries, const unsigned *data, Batch batch, unsigned *out) {
  unsigned i = gid() * 64 + tid();
  Entry entry = entries[i];
  unsigned sum = entry.secret[0] ^ entry.secret[1] ^ entry.secret[2];
  const signed char *offsets = batch.offsets[1];
  _Pragma("nounroll") for (int t = 0; t < entry.length; t++) sum += data[200 + offsets[t % 4]];
  out[i] = sum;
  if (gid() == 12345) *batch.last = 1;
}
"""
)
SECRET = 0x5EC2E7AB
GPUS = ["gfx906", "gfx942", "gfx1100", "gfx1201"]


@cache
def assembly(mcpu):
    return device_assembly(SOURCE, mcpu)


def walk(mcpu, lengths, shift=0):
    memory = Memory(shift)
    entries = [word for length in lengths for word in (length, SECRET, SECRET, SECRET)]
    entries = memory.add(len(lengths) * 16 if None in lengths else entries)
    data, offsets = memory.add([SECRET] * 400), memory.add(struct.pack("<4b", -100, 3, -1, 127))
    table, last = memory.add(struct.pack("<2Q", 0, offsets)), memory.add([0])
    out = memory.add(4 * len(lengths))
    values = entries, data, struct.pack("<2Q", table, last), out
    code = RecordedCode(assembly(mcpu), mcpu)
    captured = capture(code, "walk", len(lengths) // 64, 64, values, memory)
    return captured, memory, {"data": data, "last": last, "out": out}


@pytest.mark.parametrize("mcpu", GPUS)
def test_a_recorded_launch_runs_as_its_memory_says_with_nothing_assumed(mcpu):
    lengths = random.Random(mcpu).choices(range(1, 30), k=64)
    captured, _, _ = walk(mcpu, lengths)
    execution = executed(assembly(mcpu), captured.launch.as_launch())
    assert execution.figures().launch.assumed == ()
    lanes = execution.sample.dispatch.target.wave_size
    for wave, trace in enumerate(execution.sample.traces):
        own = lengths[wave * lanes :][:lanes]
        assert max(trace.counts(len(execution.sample.code.blocks))) == max(own)
    words = {each.address % (1 << 35) // 4 for t in execution.sample.traces for each in t.accesses}
    assert words >= {100, 203, 199, 327}


@pytest.mark.parametrize("mcpu", GPUS)
def test_words_that_decide_nothing_are_not_kept_and_such_buffers_not_even_read(mcpu):
    captured, memory, buffers = walk(mcpu, [5] * 64)
    assert captured.launch.memory
    assert all(struct.pack("<I", SECRET) not in data for _, data in captured.launch.memory)
    assert buffers["data"] not in memory.asked


def test_a_launch_is_the_same_wherever_its_buffers_are():
    one, other = (walk("gfx942", [5] * 64, shift)[0] for shift in (0, 0x1234_5000))
    assert one.launch == other.launch
    assert one.watched != other.watched


@pytest.mark.parametrize("mcpu", GPUS)
def test_a_buffer_counts_as_written_even_if_only_a_far_group_writes_it(mcpu):
    captured, _, buffers = walk(mcpu, [5] * 64)
    assert set(captured.written) == {buffers["out"], buffers["last"]}


def test_unknown_memory_is_not_taken_for_zeros():
    captured, _, _ = walk("gfx942", [None] * 64)
    launch = executed(assembly("gfx942"), captured.launch.as_launch()).figures().launch
    assert "trips" in launch.assumed
    assert launch.hot_loop.trips > 1


@pytest.mark.parametrize("visibility", ["default", "protected"])
@pytest.mark.parametrize("form", ["assembly", "object", "linked"])
def test_variables_of_the_module_are_recorded_too(form, visibility, tmp_path):
    source = f"""#define VARIABLE __attribute__((device, visibility("{visibility}")))
    VARIABLE int limits[8]; VARIABLE int done;
    KERNEL(64) count(float *p) {{
      _Pragma("nounroll") for (int t = 0; t < limits[5]; t++) asm volatile("v_nop");
      if (gid() == 999) done = 1;
    }}"""
    text = device_assembly(MINI + source, "gfx1201")
    memory = Memory()
    memory.variables = {"limits": memory.add([1, 1, 1, 1, 1, 77, 1, 1]), "done": memory.add([0])}
    code = text if form == "assembly" else assembled(text, "gfx1201", tmp_path, form).read_bytes()
    captured = capture(RecordedCode(code, "gfx1201"), "count", 4, 64, [0], memory)
    assert [data for _, data in captured.launch.memory] == [struct.pack("<i", 77)]
    assert captured.written == (memory.variables["done"],)
    assert runs_of(executed(text, captured.launch.as_launch()), "v_nop") == 77


@pytest.mark.parametrize("seed", range(4))
def test_groups_with_uneven_work_count_as_their_data_says(seed):
    source = """KERNEL(64) rows(const int *lengths) {
      _Pragma("nounroll") for (int t = 0, n = lengths[gid() / 8]; t < n; t++) asm volatile("v_nop");
    }"""
    text, memory = device_assembly(MINI + source, "gfx90a"), Memory()
    lengths = random.Random(seed).sample([0, 0, 3000, 5000], 4)
    captured = capture(RecordedCode(text, "gfx90a"), "rows", 32, 64, [memory.add(lengths)], memory)
    execution = executed(text, captured.launch.as_launch())
    sample = execution.sample
    trips = runs_of(execution, "v_nop") * sample.fullness * sample.busy_grid[0]
    assert trips == pytest.approx(8 * sum(lengths), rel=0.2)
    assert execution.figures().launch.assumed == ()


@pytest.mark.parametrize("seed", range(6))
def test_one_long_sequence_in_a_batch_is_found_wherever_it_is(seed, tmp_path):
    chance = random.Random(seed)
    start, end = ("0", "table[gid()]") if seed % 2 else ("table[gid()]", "table[gid() + 1]")
    source = f"""KERNEL(64) rows(const int *table, int *out) {{
      _Pragma("nounroll") for (int t = {start}, n = {end}; t < n; t++) asm volatile("v_nop");
      out[gid()] = 1;
    }}"""
    text = device_assembly(MINI + source, "gfx90a")

    def recorded(lengths):
        memory = Memory()
        table = memory.add(lengths if seed % 2 else [0, *accumulate(lengths)])
        values = table, memory.add(4096)
        launch = capture(RecordedCode(text, "gfx90a"), "rows", len(lengths), 64, values, memory)
        file = recording(tmp_path / "l", {"rows": [launch.launch]})
        return read_recording(file).kernels[0].launches[0]

    short = [chance.randrange(seed // 4 * 50 + 50, 200) for _ in range(chance.randrange(100, 900))]

    def timed(launch):
        return executed(text, launch.as_launch()).figures().launch

    alone, others = timed(recorded([90_000])), timed(recorded(short))
    # The first, the middle and the first quarter's last are among the groups that always run.
    for at in (0, len(short) // 2, (len(short) + 1) // 4, chance.randrange(len(short))):
        batch = recorded([*short[:at], 90_000, *short[at:]])
        assert timed(batch).seconds == pytest.approx(alone.seconds, rel=0.1)
        both = alone.instructions + others.instructions
        assert timed(batch).instructions == pytest.approx(both, rel=0.15)
        assert sum(len(run) for _, run in batch.memory) < 400
    several = recorded([90_000 if at % 50 == 7 else each for at, each in enumerate(short)])
    assert [count for _, count in several.heavy_groups] == [len(short[7::50])]
    assert recorded(short).heavy_groups == ()


def test_two_integers_that_look_like_an_address_stay_as_they_are():
    source = """struct Pair { int a, b; }; KERNEL(64) sum(const Pair *p, Pair own) {
      _Pragma("nounroll") for (int t = p->a + own.a; t < p->b + own.b; t++) asm volatile("v_nop");
    }"""
    text, memory = device_assembly(MINI + source, "gfx90a"), Memory()
    values = memory.add([100, 20000]), struct.pack("<2i", 128, 30000)
    launch = capture(RecordedCode(text, "gfx90a"), "sum", 1, 64, values, memory).launch
    assert runs_of(executed(text, launch.as_launch()), "v_nop") == 50000 - 228


@pytest.mark.parametrize(
    "index",
    [
        'asm("v_mad_u64_u32 %0, vcc, %1, 3, %0" : "+v"(pair) : "v"(tid()) : "vcc"); int i = pair;',
        'int i; asm("v_cndmask_b32 %0, 5, %1, %2" : "=v"(i) : "v"(data[tid()]), "s"(0L));',
    ],
    ids=["unused upper half", "never selected"],
)
def test_data_that_only_passes_by_an_address_is_not_kept(index):
    source = f"""KERNEL(64) k(const unsigned *data, int *out) {{
      unsigned long pair = (unsigned long)data[tid()] << 32; {index} out[i] = 1; }}"""
    memory = Memory()
    values = memory.add([SECRET] * 64), memory.add(4096)
    code = RecordedCode(device_assembly(MINI + source, "gfx942"), "gfx942")
    assert capture(code, "k", 64, 64, values, memory).launch.memory == ()


STRIDING = """
KERNEL(64) stride(const int *lengths, const float *in, float *out, long depth, long width) {
  typedef const unsigned __attribute__((address_space(4))) *Hidden;
  Hidden hidden = (Hidden)__builtin_amdgcn_implicitarg_ptr();
  for (long z = __builtin_amdgcn_workgroup_id_z(); z < depth; z += hidden[2])
    for (long i = tid(); i < width; i += hidden[1] * __builtin_amdgcn_workgroup_size_x()) {
      float sum = 0;
      for (int j = 0; j < lengths[gid()]; j++) sum += in[j * width + i];
      out[(z * 2 + gid()) * width + i] = sum;
    }
}
"""


@pytest.mark.parametrize("mcpu", ["gfx908", "gfx942", "gfx1100"])
def test_reading_the_size_of_the_grid_makes_no_input_count_as_written(mcpu):
    memory = Memory(0)
    lengths, given, out = memory.add([3, 5]), memory.add(4 * 64 * 8), memory.add(4 * 128)
    values = lengths, given, out, struct.pack("<q", 1), struct.pack("<q", 64)
    code = RecordedCode(device_assembly(MINI + STRIDING, mcpu), mcpu)
    captured = capture(code, "stride", 2, 64, values, memory)
    assert set(captured.written) == {out}
