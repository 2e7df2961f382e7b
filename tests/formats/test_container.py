import os

import pytest

from sklearn_compmodel.formats import read_container, write_container

PARTS = b'{"a": 1}', bytes(range(40))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def path(tmp_path):
    write_container(tmp_path / "model.cmodel", *PARTS)
    return tmp_path / "model.cmodel"


def test_full_disk_leaves_the_old_file_and_no_other(path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left.*model\.cmodel"):
        write_container(path, *PARTS)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_bad_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.cmodel"):
        write_container(tmp_path / "absent" / "model.cmodel", *PARTS)
    with pytest.raises(OSError, match="not a regular file"):
        write_container(tmp_path, *PARTS)


@posix_only
def test_saving_again_keeps_links_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.write_bytes(b"old")
    path.chmod(0o600)
    write_container(link, *PARTS)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert read_container(path) == (2, *PARTS)


def test_truncated_file_is_refused(path):
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(ValueError, match="truncated"):
            read_container(path)


def test_change_to_any_byte_is_refused(path):
    data = path.read_bytes()
    reasons = ["not a saved"] * 8 + ["format version"] * 2 + ["header says"] * 16
    with path.open("r+b", buffering=0) as file:
        for position, byte in enumerate(data):
            file.seek(0)
            file.write(data[:position] + bytes([byte ^ 1 << position % 8]))
            reason = reasons[position] if position < len(reasons) else "checksum"
            with pytest.raises(ValueError, match=reason):
                read_container(path)
