"""The file itself: a zip archive of .npy members, one of which is the header."""

import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .. import __version__
from .._data.stored import require
from .._state import VERSION
from ..model import Model
from ._classes import kind_of
from ._describing import Describer
from ._rebuilding import rebuild

File = str | os.PathLike[str] | IO[bytes]


def save(model: Any, file: File) -> None:
    """Write a Model or an lt estimator to a file that every later release can load.

    The file holds arrays and JSON, and no code. A path is written atomically: it holds either its
    old content or all of the new.

    Parameters
    ----------
    model : Model or lt estimator
    file : path or binary file object
        A path is used as it is; ".npz" is the usual ending.

    Raises
    ------
    TypeError
        If some part is code or belongs to another library: a callable kernel, a loss of your own,
        a subclass, a pipeline. The message names the part, and nothing is written.
    """
    name = type(model).__name__
    if not _is_model(model) and kind_of(model) != "estimator":
        raise TypeError(
            f"model must be a Model or one of lt's own estimators, got {type(model).__module__}."
            f"{name}. Save a pipeline's or a search's lt estimator alone, or pickle the whole."
        )
    describer = Describer()
    content = describer.describe(model, name)
    with _faults_as(f"This {name} is inconsistent, and could not be loaded again"):
        rebuild(content, lambda member, *_: describer.arrays[member], VERSION)
    header = {"format": "lt", "version": VERSION, "written_by": __version__, "content": content}
    text = json.dumps(header, allow_nan=False).encode("ascii")
    members: dict[str, Any] = {"header": np.frombuffer(text, np.uint8), **describer.arrays}
    with _opened(file, "write") as stream:
        np.savez(stream, **members)


def load(file: File) -> Any:
    """Read what `save` wrote. Nothing in the file is run, and all shapes are checked.

    Parameters
    ----------
    file : path or seekable binary file object

    Returns
    -------
    Model or estimator

    Raises
    ------
    ValueError
        If the file is not lt's, is truncated, damaged or inconsistent, or has a newer format.
    """
    label = repr(os.fspath(file)) if isinstance(file, str | os.PathLike) else "The file"
    with _opened(file, "read") as stream:
        with _faults_as(f"{label} is truncated, damaged or not a file of lt.save"):
            archive = zipfile.ZipFile(stream)
            require("header.npy" in archive.namelist(), "it has no header")
            header = json.loads(_read(archive, "header").tobytes())
            require(isinstance(header, dict) and header.get("format") == "lt", "it is not marked")
            version = header.get("version")
            require(type(version) is int and version >= 1, f"its version is {version!r}")
        if version > VERSION:
            raise ValueError(
                f"{label} has format version {version}, from lt {header.get('written_by')}, but lt "
                f"{__version__} reads versions up to {VERSION}. Upgrade lt to load it."
            )
        with _faults_as(f"{label} is damaged or inconsistent"):
            model = rebuild(header["content"], cache(partial(_read, archive)), version)
            require(_is_model(model) or kind_of(model) == "estimator", "it holds no model")
    return model


def _is_model(value: Any) -> bool:
    return isinstance(value, Model) and kind_of(value) is not None


@contextmanager
def _faults_as(message: str) -> Iterator[None]:
    """Bad bytes surface from zipfile, NumPy, json and constructors as errors of a dozen types."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{message}: {cause or type(error).__name__}.") from error


def _read(
    archive: zipfile.ZipFile,
    name: str,
    dtype: np.dtype[Any] | None = None,
    shape: tuple[int, ...] | None = None,
) -> NDArray[Any]:
    require(f"{name}.npy" in archive.namelist(), f"{name} is missing")
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as member:
        require(npy.read_magic(member) == (1, 0), f"{name} has an unknown .npy version")
        own_shape, _, own_dtype = npy.read_array_header_1_0(member)
        require(
            dtype is None or (own_dtype, own_shape) == (dtype, shape),
            f"{name} is {own_dtype} of shape {own_shape}, but the header says {dtype} of {shape}",
        )
        # Checked before anything is allocated. Reading to the very end verifies the checksum.
        size = member.tell() + math.prod(own_shape) * own_dtype.itemsize
        require(size == entry.file_size, f"{name} has the wrong length")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


@contextmanager
def _opened(file: Any, action: str) -> Iterator[IO[bytes]]:
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") if action == "read" else _replacing(Path(file)) as stream:
            yield stream
    elif hasattr(file, action) and not hasattr(file, "encoding"):
        yield file
    else:
        raise TypeError(f"file must be a path or a binary file object, got {file!r}.")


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
                shutil.copymode(path, partial_file)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial_file.replace(path)
    finally:
        partial_file.unlink(missing_ok=True)
