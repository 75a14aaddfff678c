"""Paths and file objects as streams, for any format."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .._resources.system import try_to_set_owner
from ..exceptions import warn_caller

File = str | os.PathLike[str] | IO[bytes]


def label_of(file: File) -> str:
    """How a message starts."""
    return repr(os.fspath(file)) if isinstance(file, str | os.PathLike) else "The file"


@contextmanager
def reading(file: Any) -> Iterator[IO[bytes]]:
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            yield stream
    else:
        _require_binary(file, "read")
        yield file


@contextmanager
def writing(file: Any) -> Iterator[Any]:
    """A path gets all that is written or none of it. A file object needs only `write`."""
    if isinstance(file, str | os.PathLike):
        with _replacing(Path(file)) as stream:
            yield stream
        return
    _require_binary(file, "write")
    # A gzip file has a number as its own mode.
    if "a" in str(getattr(getattr(file, "fileobj", file), "mode", "")):
        raise ValueError(
            "The file is open for appending, but a model must have a file to itself. "
            'Open it with "wb".'
        )
    yield _Forward(file)
    if hasattr(file, "flush"):
        file.flush()


def _require_binary(file: Any, action: str) -> None:
    if not hasattr(file, action) or hasattr(file, "encoding"):
        raise TypeError(f"file must be a path or a binary file object, got {file!r}.")


class _Forward(io.RawIOBase):
    """Has no position, so that zipfile never goes back: a gzip file offers to seek, but cannot."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        rest = bytes(data)
        size = len(rest)
        if not isinstance(self._file, io.RawIOBase):
            self._file.write(rest)
            return size
        while rest:  # a raw stream may take only a part
            if (taken := self._file.write(rest)) is None:
                raise BlockingIOError(errno.EAGAIN, "A model needs a blocking stream")
            rest = rest[taken:]
        return size


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which takes its place once it is complete and on disk."""
    path = path.resolve()  # so that a link stays a link
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its directory does not exist.")
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot save to {str(path)!r}: it exists, and is not a regular file.")
    partial_file = path.with_name(f".lt-{secrets.token_hex(8)}.partial")
    try:
        with partial_file.open("xb") as stream:
            if path.exists():
                _copy_access(path, partial_file)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial_file.replace(path)
    finally:
        with suppress(OSError):
            partial_file.chmod(0o600)  # Windows does not delete a read-only file
        partial_file.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    wanted = old.stat()
    try_to_set_owner(new, wanted.st_uid, wanted.st_gid)
    shutil.copymode(old, new)
    if (new.stat().st_uid, new.stat().st_gid) != (wanted.st_uid, wanted.st_gid):
        message = f"{str(old)!r} gets a new owner or group: this process may not keep the old one."
        warn_caller(message, UserWarning)
