"""Tunes glibc's allocator for buffers of megabytes that live for one file."""

import ctypes
import functools
import sys
import threading
import time

KEEP_SECONDS = 5.0

# From <malloc.h>.
_MAX_FAST = 1
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8


@functools.cache  # once for each process
def keep_freed_memory() -> None:
    """By default each file's buffers go back to the system, and the next faults them in again.

    This returns them every few seconds: little cost to a busy process, and an idle one is small.
    """
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return
    libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
    libc.mallopt(_MAX_FAST, 0)  # FFmpeg's small blocks would be merged again at each large one
    # Each arena keeps that much. With fewer, two decoding threads would fight over one's lock.
    libc.mallopt(_ARENA_MAX, 3)

    def give_back() -> None:
        while True:
            time.sleep(KEEP_SECONDS)
            libc.malloc_trim(ctypes.c_size_t(0))

    threading.Thread(target=give_back, name="allocator", daemon=True).start()
