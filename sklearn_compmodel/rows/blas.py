"""Hold BLAS to one thread, from any number of threads at once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_lock = Lock()
_limit = ExitStack()
_n_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS until the last holder leaves.

    The limit is the whole process's. If each holder restored what it found, the second
    would restore the limit of the first.
    """
    global _n_holders
    with _lock:
        if not _n_holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                _limit.close()
