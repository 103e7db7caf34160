"""Every file is written whole or not at all, as private as it was, and not through a link."""

import errno
import os

import pytest

from evsim import EvsimError
from evsim.files.formats import write_csv
from evsim.files.writing import replacing, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="Modes, links and pipes need POSIX.")


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture(autouse=True)
def usual_umask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("old", [None, "the old table\n"])
def test_a_failed_write_names_the_file_as_given_and_changes_nothing(tmp_path, old):
    def rows():
        yield from [[1]] * 10_000
        raise OSError(errno.ENOSPC, "No space left on device")

    path = (tmp_path / "table.csv").relative_to(tmp_path)
    if old:
        path.write_text(old)
    with pytest.raises(EvsimError, match=r"^Cannot write table.csv. No space left on device.$"):
        write_csv(path, ["n"], rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ([old] if old else [])


@posix
@pytest.mark.parametrize("kept", [0o600, 0o640, 0o664, 0o444])
def test_the_mode_is_kept_and_the_unfinished_file_is_private(tmp_path, kept):
    write_text(path := tmp_path / "a", "old")
    assert mode(path) == 0o644
    path.chmod(kept)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert mode(temporary) == 0o600
    assert (path.read_text(), mode(path)) == ("new", kept)


@posix
def test_a_private_file_is_private_whatever_it_replaces(tmp_path):
    write_text(path := tmp_path / "a", "old")
    with replacing(path, private=True) as temporary:
        temporary.write_text("new")
    assert mode(path) == 0o600


@posix
@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_followed_only_on_request(tmp_path, exists):
    link, target = tmp_path / "link", tmp_path / "target"
    link.symlink_to(target)
    if exists:
        target.write_text("mine")
    with pytest.raises(EvsimError, match="It is a link"):
        write_csv(link, ["n"], [])
    assert target.read_text() == "mine" if exists else not target.exists()
    if not exists:
        with pytest.raises(EvsimError, match="name the file itself"):
            write_text(link, "new", follow_link=True)
        target.write_text("an earlier one")
    write_text(link, "new", follow_link=True)
    assert link.is_symlink() and target.read_text() == "new"


@posix
def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(EvsimError, match="a device or a pipe"):
        write_text(pipe, "text", follow_link=True)
    assert pipe.is_fifo()


def test_a_new_file_does_not_replace_one_that_appeared_meanwhile(tmp_path):
    path = tmp_path / ("a" * 250)
    with pytest.raises(EvsimError, match="already exists"), replacing(path, new=True):
        path.write_text("theirs")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]
