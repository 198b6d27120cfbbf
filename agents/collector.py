"""Spares large imports the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes hardly any garbage, and looking for it adds up to a sixth to the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
