"""Schedule files as users save them and as accidents leave them, in both readers."""

from contextlib import suppress
from random import Random

import pytest

from scheduler_core.errors import InputError
from tests.support.cli import gcnsched
from tests.support.llc import tool
from tests.support.replay import flags_for, outcomes, run, unchanged_orders
from tests.support.tiny import tiny_module
from worker.plugin.schedule_file import encode_schedules, read_schedules

NAMES = [f"k{number}" for number in range(6)]
LLC = ("llc-22", "-O3", "-mcpu=gfx906", "-verify-machineinstrs", "-o", "-")


class Build:
    """Six kernels, and a file with a schedule for each."""

    def __init__(self, folder):
        self.file, self.ir = folder / "app.schedules", tiny_module(*NAMES)
        self.file.write_bytes(encode_schedules(unchanged_orders(self.ir, "gfx906")))
        self.whole = self.file.read_bytes()
        self.flags = flags_for(self.file, "llc-22")
        self.expected = self.compile().stdout

    def compile(self, status=0):
        return run(*LLC, *self.flags, stdin=self.ir, status=status)


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def damaged(data, random):
    at, lines = random.randrange(len(data) - 1), data.splitlines(keepends=True)
    first, second = random.sample(range(len(lines)), 2)
    lines[first], lines[second] = lines[second], lines[first]
    return random.choice(
        [
            data[:at],
            data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :],
            data[:at] + data[at + random.randint(1, 9) :],
            data[:at] + random.randbytes(random.randint(1, 200)) + data[at:],
            data[:at] + b"\n<<<<<<< HEAD\n" + data[at:],
            data[:at] + bytes(len(data) - at),
            b"".join(lines),
        ]
    )


def test_the_bytes_do_not_depend_on_the_order_of_arrival(build):
    lines = read_schedules(build.file)
    assert encode_schedules([*reversed(lines), lines[0]]) == build.whole


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b" \t\n") + b"\n\n",
    ],
    ids=["crlf", "bom", "no last newline", "trailing blanks"],
)
def test_a_file_as_an_editor_saves_it_gives_the_same_build(build, save):
    build.file.write_bytes(save(build.whole))
    assert flags_for(build.file, "llc-22") == build.flags
    done = build.compile()
    assert (outcomes(done), done.stdout) == (dict.fromkeys(NAMES, "applied"), build.expected)


def test_damage_is_an_error_and_never_a_crash_or_another_order(build):
    lines, errors = read_schedules(build.file), 0
    for seed in range(150):
        build.file.write_bytes(damaged(build.whole, Random(seed)))
        with suppress(InputError):
            assert read_schedules(build.file) == lines, seed
        done = build.compile(status=None)
        if done.returncode:
            assert done.returncode == 1, seed
            assert f"error: gcnsched: {build.file}: " in done.stderr, seed
            errors += 1
        else:  # whole lines in another order can hide a schedule, and no more
            assert set(outcomes(done).values()) <= {"applied", "stale"}, seed
    assert errors > 100


def test_a_missing_file_fails_the_compile_by_name(build):
    build.file.unlink()
    assert f"{build.file}: No such file" in build.compile(status=1).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not a schedule file"),
        (b'{"format": 1}', "not a schedule file"),
        (b"gcnsched-schedules 2\nend\n", "needs a newer gcnsched"),
        (b"gcnsched-schedules 1\n", "cut short"),
        (b"gcnsched-schedules 1\nk gfx906\nend\n", "line 2 is damaged"),
    ],
)
def test_flags_refuses_a_bad_file_in_one_line(content, cause, tmp_path):
    file = tmp_path / "app.schedules"
    if content is not None:
        file.write_bytes(content)
    done = gcnsched("flags", file, "--compiler", tool("llc-22"), status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert cause in done.stderr


def test_the_flags_change_with_the_content_so_that_a_build_runs_again(build):
    build.file.write_bytes(encode_schedules(read_schedules(build.file)[1:]))
    assert flags_for(build.file, "llc-22") != build.flags
