"""The saved file: a header, a description, a model's bit stream and a checksum."""

import hashlib
import os
import secrets
import shutil
import struct
from pathlib import Path

MAGIC = b"\x89CMODEL\n"
VERSION = 1

_HEADER = struct.Struct(">8sHQQ")  # magic, version and the lengths of the two parts
_CHECKSUM_BYTES = 32


def write_container(
    path: str | os.PathLike[str], description: bytes, stream: bytes
) -> None:
    """Write the file in one step: a failure leaves what was there."""
    body = _HEADER.pack(MAGIC, VERSION, len(description), len(stream))
    body += description + stream
    target = Path(os.path.realpath(path))  # a link keeps pointing at the file
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to '{path}': it is not a regular file.")
    draft = target.with_name(f".compmodel-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(body + hashlib.sha256(body).digest())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()


def read_container(path: str | os.PathLike[str]) -> tuple[bytes, bytes]:
    """Return the description and the stream, or raise `ValueError` with the reason."""
    with Path(path).open("rb") as file:
        header = file.read(_HEADER.size)
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise ValueError("It is not a saved compositional model.")
        if len(header) < _HEADER.size:
            raise ValueError(f"It is truncated: it has only {len(header)} bytes.")
        _, version, n_description, n_stream = _HEADER.unpack(header)
        if version != VERSION:
            raise ValueError(
                f"It has format version {version}, and this release reads version "
                f"{VERSION}. A newer file needs a newer sklearn-compmodel."
            )
        expected = _HEADER.size + n_description + n_stream + _CHECKSUM_BYTES
        actual = os.fstat(file.fileno()).st_size
        if actual != expected:
            raise ValueError(
                f"It is truncated or altered: it has {actual} bytes, and its header "
                f"says {expected}."
            )
        description, stream = file.read(n_description), file.read(n_stream)
        checksum = file.read(_CHECKSUM_BYTES)
    if checksum != hashlib.sha256(header + description + stream).digest():
        raise ValueError("It is damaged or altered: its checksum does not match.")
    return description, stream
