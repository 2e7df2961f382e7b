"""The saved file: a header, a description, a model's bit stream and a checksum."""

import hashlib
import io
import os
import secrets
import shutil
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

MAGIC = b"\x89CMODEL\n"
VERSION = 2

_HEADER = struct.Struct(">8sHQQ")  # magic, version and the lengths of the two parts
_CHECKSUM_BYTES = 32
# Reading by pieces, a false length in the header cannot claim the memory for it.
_PIECE_BYTES = 2**24

File = str | os.PathLike[str] | BinaryIO
"""A path, or a binary file that is open."""


class Container(NamedTuple):
    """What a file holds."""

    version: int
    description: bytes
    stream: bytes


def write_container(file: File, description: bytes, stream: bytes) -> None:
    """Write the file. At a path that is one step: a failure leaves what was there."""
    body = _HEADER.pack(MAGIC, VERSION, len(description), len(stream))
    body += description + stream
    body += hashlib.sha256(body).digest()
    if isinstance(file, str | os.PathLike):
        _replace(file, body)
    else:
        _check_binary(file, "write")
        file.write(body)


def _replace(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(os.path.realpath(path))  # a link keeps pointing at the file
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to '{path}': it is not a regular file.")
    draft = target.with_name(f".compmodel-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()


def read_container(file: File) -> Container:
    """Return what a file holds, or raise `ValueError` with the reason."""
    if isinstance(file, str | os.PathLike):
        with Path(file).open("rb") as opened:
            return read_container(opened)
    _check_binary(file, "read")
    header = _read(file, _HEADER.size)
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise ValueError("It is not a saved compositional model.")
    if len(header) < _HEADER.size:
        raise ValueError(f"It is truncated: it has only {len(header)} bytes.")
    _, version, n_description, n_stream = _HEADER.unpack(header)
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"It has format version {version}, and this release reads versions "
            f"1 to {VERSION}. A newer file needs a newer sklearn-compmodel."
        )
    expected = n_description + n_stream + _CHECKSUM_BYTES
    rest = _read(file, expected + 1)
    if len(rest) != expected:
        raise ValueError(
            f"It is truncated or altered: its header says {_HEADER.size + expected} "
            f"bytes, and it has {'fewer' if len(rest) < expected else 'more'}."
        )
    body, checksum = rest[:-_CHECKSUM_BYTES], rest[-_CHECKSUM_BYTES:]
    if checksum != hashlib.sha256(header + body).digest():
        raise ValueError("It is damaged or altered: its checksum does not match.")
    return Container(version, body[:n_description], body[n_description:])


def _check_binary(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            "Expected a path, or a file that is open in binary mode, such as "
            f"io.BytesIO; got {type(file).__name__}."
        )


def _read(file: BinaryIO, most: int) -> bytes:
    """Read up to so many bytes. A pipe may give fewer at a time."""
    pieces = []
    while most and (piece := file.read(min(most, _PIECE_BYTES))):
        pieces.append(piece)
        most -= len(piece)
    return b"".join(pieces)
