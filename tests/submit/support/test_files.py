import os
import stat
from pathlib import Path

import pytest

from scheduler_core.errors import InputError
from submit.support.files import check_folder, check_output, write_output, write_under


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = tmp_path / "out.json"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_output(path, b"new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.json", "old")]


def test_links_modes_and_devices_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_output(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(pipe, b"through")
        assert reader.read() == b"through"


def test_checks_name_the_cause_and_create_nothing(tmp_path):
    (tmp_path / "file").touch()
    check_output(tmp_path / "new.json")
    check_folder(tmp_path / "new" / "deeper")
    with pytest.raises(InputError, match="No such file or directory"):
        check_output(tmp_path / "missing" / "out.json")
    with pytest.raises(InputError, match="Is a directory"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="Not a directory"):
        check_folder(tmp_path / "file" / "below")
    with pytest.raises(InputError, match="standard output"):
        check_folder(Path("-"))
    assert [file.name for file in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("relative", ["../outside", "a/../../outside", "{tmp}/outside"])
def test_a_workers_path_cannot_leave_the_folder(tmp_path, relative):
    with pytest.raises(InputError, match="outside it"):
        write_under(tmp_path / "folder", relative.format(tmp=tmp_path), b"text")
    assert not list(tmp_path.iterdir())
