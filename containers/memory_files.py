"""Files that live in memory, and so need no folder and no free disk."""

import ctypes
import os

MFD_CLOEXEC = 1


def memory_file(name: str) -> int:
    """Through libc: portable builds of Python, such as conda-forge's, have no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
