"""The envelope of a saved file, and plain values as JSON. It knows no models."""

from .container import File, read_container, write_container
from .literals import from_literal, to_literal

__all__ = ["File", "from_literal", "read_container", "to_literal", "write_container"]
