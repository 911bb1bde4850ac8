"""Wherever IR is cut, the run has all its kernels or knows that it may not."""

from contextlib import closing
from random import Random

from submit.inputs import Problems, Toolchains, load_sources
from submit.inputs.source import InputOptions
from tests.support.tiny import tiny_module
from worker.protocol import Job


def test_no_cut_loses_a_kernel_unnoticed(tmp_path):
    text = f"; ModuleID = 'm'\nsource_filename = \"m\"\n{tiny_module('a', 'b', 'c')}"
    line_ends = [at + 1 for at, character in enumerate(text) if character == "\n"]
    options, whole = InputOptions(mcpus=("gfx906",)), []
    with closing(Toolchains(Job())) as toolchains:
        for size in sorted({0, *line_ends, *Random(0).sample(range(len(text) - 1), 60)}):
            (tmp_path / "m.ll").write_text(text[:size])
            (tmp_path / "sound.ll").write_text(tiny_module("other"))
            problems = Problems()
            list(load_sources([tmp_path], options, toolchains=toolchains, problems=problems))
            if not (problems.errors or problems.damaged):
                whole.append(size)
    assert whole == [len(text)]


def test_sound_files_with_nothing_for_us_are_not_damaged(tmp_path):
    (tmp_path / "sound.ll").write_text(tiny_module("k"))
    (tmp_path / "host.ll").write_text(tiny_module().replace("amdgcn-amd-amdhsa", "x86_64-linux"))
    (tmp_path / "no_function.ll").write_text(
        f'{tiny_module()}!llvm.ident = !{{!0}}\n!0 = !{{!"x"}}\n'
    )
    (tmp_path / "libc.so").write_text("/* GNU ld script */\nGROUP ( libc.so.6 )\n")
    (tmp_path / "stamp").touch()
    problems = Problems()
    with closing(Toolchains(Job())) as toolchains:
        list(load_sources([tmp_path], InputOptions(), toolchains=toolchains, problems=problems))
    assert (problems.errors, problems.damaged) == ([], [])
