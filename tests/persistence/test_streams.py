"""Every kind of destination and source, and those that fail."""

import errno
import gzip
import io
import lzma
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import blobs
from system_support import not_on_windows

import lt

X, y = blobs(30, k=3)
MODEL = lt.fit(X, y > 0, loss=lt.losses.Hinge(), kernel=lt.kernels.Gaussian(1.0), lam=0.01)
SVC = lt.SVC().fit(X, y)


def assert_is_the_svc(file):
    np.testing.assert_array_equal(lt.load(file).decision_function(X), SVC.decision_function(X))


@pytest.mark.parametrize("opener", [open, gzip.open, lzma.open])
def test_a_file_object_is_written_and_left_open(opener, tmp_path):
    with opener(tmp_path / "model", "wb") as file:
        lt.save(SVC, file)
        assert not file.closed
    with opener(tmp_path / "model", "rb") as file:
        assert_is_the_svc(file)


def test_a_stream_needs_only_write_or_read():
    chunks = []
    lt.save(SVC, SimpleNamespace(write=chunks.append))
    assert_is_the_svc(SimpleNamespace(read=io.BytesIO(b"".join(chunks)).read))


def test_a_raw_stream_may_take_a_little_at_a_time():
    kept = io.BytesIO()

    class Slow(io.RawIOBase):
        def write(self, data):
            return kept.write(data[:100])

    lt.save(SVC, Slow())
    assert_is_the_svc(kept)


@pytest.mark.parametrize(("opener", "mode"), [(open, "ab"), (open, "a+b"), (gzip.open, "ab")])
def test_appending_is_refused_before_anything_is_written(opener, mode, tmp_path):
    with opener(tmp_path / "model", mode) as file:
        with pytest.raises(ValueError, match="appending"):
            lt.save(SVC, file)
        assert file.tell() == 0


@pytest.mark.parametrize("method", ["read", "seek"])
def test_a_read_error_at_any_moment_is_raised_as_it_is(method):
    failure, calls, fatal = OSError(errno.EIO, "Input/output error"), [], None

    def failing(self, *arguments):
        calls.append(arguments)
        if len(calls) == fatal:
            raise failure
        return getattr(io.BytesIO, method)(self, *arguments)

    lt.save(MODEL, stream := type("Failing", (io.BytesIO,), {method: failing})())
    lt.load(stream)
    assert len(calls) > 10
    for fatal in range(1, len(calls) + 1):  # noqa: B007
        calls.clear()
        with pytest.raises(OSError) as caught:
            lt.load(stream)
        assert caught.value is failure


@not_on_windows("Windows has no numbered owners and groups")
def test_overwriting_keeps_the_owner_or_says_that_it_cannot(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    lt.save(MODEL, path := tmp_path / "model.npz")
    root = os.geteuid() == 0
    owner = (1234, 5678) if root else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    os.chown(path, *owner)
    lt.save(SVC, path)
    assert (path.stat().st_uid, path.stat().st_gid) == owner
    if owner != (os.geteuid(), os.getegid()):
        monkeypatch.setattr(os, "chown", refuse)
        with pytest.warns(UserWarning, match="new owner"):
            lt.save(SVC, path)
    assert_is_the_svc(path)


@pytest.mark.parametrize("failure", [OSError("No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(failure, tmp_path, monkeypatch):
    def half_written(stream, **arrays):
        stream.write(b"PK")
        raise failure

    lt.save(MODEL, path := tmp_path / "model")
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", half_written)
    with pytest.raises(type(failure)):
        lt.save(SVC, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


@not_on_windows("Windows has no permission bits, and its links need a privilege")
def test_overwriting_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.npz", tmp_path / "latest.npz"
    lt.save(MODEL, path)
    path.chmod(0o600)
    link.symlink_to(path)
    lt.save(SVC, str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert isinstance(lt.load(path), lt.SVC)


@pytest.mark.parametrize("mode", [0o600, 0o400], ids=["writable", "read-only"])
def test_an_open_file_is_replaced_or_on_windows_left_whole(mode, tmp_path):
    lt.save(MODEL, path := tmp_path / "model.npz")
    before = path.read_bytes()
    path.chmod(mode)
    with path.open("rb"):
        if sys.platform == "win32":
            with pytest.raises(PermissionError, match=r"model\.npz"):
                lt.save(SVC, path)
            assert path.read_bytes() == before
        else:
            lt.save(SVC, path)
            assert_is_the_svc(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_destination_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="directory does not exist"):
        lt.save(MODEL, tmp_path / "absent" / "model.npz")
    with pytest.raises(ValueError, match="not a regular file"):
        lt.save(MODEL, tmp_path)
