"""Imports of the libraries that only an extra installs."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs {module}, which comes with the {extra!r} extra of "
            f'sklearn-compmodel. In its source folder, run: pip install ".[{extra}]"'
        ) from error
