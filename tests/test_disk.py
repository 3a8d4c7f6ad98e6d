import errno
import os
import stat
import threading

import pytest

from knnflow import disk


def test_a_share_on_which_a_folder_cannot_be_synced_works(tmp_path, monkeypatch):
    def sync_only_files(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync_only_files)
    disk.publish_folder(tmp_path / "run", {"file": b"old"})
    disk.replace_file(tmp_path / "run" / "file", [b"new"])
    assert [path.read_bytes() for path in tmp_path.glob("*/*")] == [b"new"]


def test_a_file_that_cannot_be_synced_leaves_the_old_one(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    (tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(disk.StoreError, match="unharmed"):
        disk.replace_file(tmp_path / "file", [b"new"])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_file_is_replaced_although_a_reader_has_it_open_for_a_moment(tmp_path):
    """Only Windows minds."""
    (path := tmp_path / "live.json").write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        disk.replace_file(path, [b"new"])
    assert path.read_bytes() == b"new"
