"""Schedule files as users save them and as accidents leave them."""

import re
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from scheduler_core.errors import InputError
from scheduler_core.schedule_file import StoredSchedule, encode_schedules, read_schedules
from tests.support.cli import gcnsched
from tests.support.llc import CASES, tool
from tests.support.replay import flags_for, outcomes, run, unchanged_orders
from tests.support.tiny import tiny_module
from worker.plugin.schedule_table import parse_schedule

NAMES = [f"k{number}" for number in range(6)]
LLC = ("llc-22", "-O3", "-mcpu=gfx906", "-verify-machineinstrs", "-o", "-")


def stored(schedule):
    return StoredSchedule(*parse_schedule(schedule).group("key", "level", "steps"))


class Build:
    """Six kernels, and a file with a schedule for each."""

    def __init__(self, folder):
        self.file, self.ir = folder / "app.schedules", tiny_module(*NAMES)
        self.file.write_bytes(encode_schedules(map(stored, unchanged_orders(self.ir, "gfx906"))))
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
    assert encode_schedules(reversed(lines)) == build.whole


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b" \t\n") + b"\n\n",
        lambda data: b"\n".join([data.split(b"\n")[0], *data.split(b"\n")[:0:-1]]),
        lambda data: data + data,
    ],
    ids=["crlf", "bom", "no last newline", "trailing blanks", "reordered", "both sides kept"],
)
def test_a_file_as_an_editor_or_a_merge_saves_it_gives_the_same_build(build, save):
    build.file.write_bytes(save(build.whole))
    done = build.compile()
    assert flags_for(build.file, "llc-22") == build.flags
    assert (outcomes(done), done.stdout) == (dict.fromkeys(NAMES, "applied"), build.expected)


def test_damage_is_an_error_and_never_another_order(build):
    lines, errors = read_schedules(build.file), 0
    for seed in range(300):
        build.file.write_bytes(damaged(build.whole, Random(seed)))
        errors += 1
        with suppress(InputError):
            assert read_schedules(build.file) == lines, seed
            errors -= 1
    assert errors > 200


def test_damage_to_the_plug_ins_copy_is_an_error_and_never_a_crash(build):
    (link,) = set(re.findall(r"/\S+\.so", " ".join(build.flags)))
    copy, errors = Path(link).with_suffix(".schedules"), 0
    whole = copy.read_bytes()
    for seed in range(60):
        copy.write_bytes(damaged(whole, Random(seed)))
        done = build.compile(status=None)
        if done.returncode:
            assert (done.returncode, "run `gcnsched flags` again" in done.stderr) == (1, True), seed
            errors += 1
        else:  # whole lines in another order can hide a schedule, and no more
            assert set(outcomes(done).values()) <= {"applied", "stale"}, seed
    assert errors > 40
    copy.unlink()
    assert "run `gcnsched flags` again" in build.compile(status=1).stderr


@pytest.mark.parametrize("change", [Path.unlink, lambda file: file.write_text("<<<<<<< HEAD")])
def test_flags_from_before_a_change_apply_what_they_did_and_name_the_cure(build, change):
    assert "has changed" not in build.compile().stderr
    change(build.file)
    done = build.compile()
    assert (outcomes(done), done.stdout) == (dict.fromkeys(NAMES, "applied"), build.expected)
    assert f"{build.file} has changed" in done.stderr
    assert "run `gcnsched flags` again" in done.stderr


def test_ccache_never_serves_an_object_of_other_schedules(tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    source, file, built = CASES / "gate" / "stencil.hip", tmp_path / "s", tmp_path / "out.s"
    hip = ["-xhip", "--offload-arch=gfx942", "--offload-device-only", "-nogpuinc", "-nogpulib"]
    search = ("--mcpu=gfx942", "--compile-flags=-nogpuinc -nogpulib", "--function=four")
    gcnsched("submit", source, *search, "--emit-schedules", file)
    whole, flags = file.read_bytes(), flags_for(file, "clang++-22")

    def compiled(*arguments):
        run(*arguments, *hip, "-O3", "-cuid=0", "-S", source, "-o", built)
        return built.read_text()

    file.write_bytes(encode_schedules([]))
    compiled(tool("ccache"), "clang++-22", *flags)
    file.write_bytes(whole)
    cached = compiled("ccache", "clang++-22", *flags)
    assert re.search(
        r"^(direct|preprocessed)_cache_hit\t1", run("ccache", "--print-stats").stdout, re.M
    )
    assert cached == compiled("clang++-22", *flags) != compiled("clang++-22")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not a schedule file"),
        (b'{"format": 1}', "not a schedule file"),
        (b"gcnsched-schedules 4\nend\n", "needs a newer gcnsched"),
        (b"gcnsched-schedules 1\n", "cut short"),
        (b"gcnsched-schedules 1\nk gfx906\nend\n", "line 2 is damaged"),
        (b"gcnsched-schedules 2\n<<<<<<< HEAD\n=======\n>>>>>>> b\nend\n", "merge conflict; keep"),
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
