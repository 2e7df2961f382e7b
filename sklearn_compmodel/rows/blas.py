"""Hold BLAS to one thread, from any number of threads at once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_lock = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, unless another thread is doing so.

    The limit is the whole process's. If each thread restored what it found, the second
    would restore the limit of the first.
    """
    with ExitStack() as stack:
        if _lock.acquire(blocking=False):
            stack.callback(_lock.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield
