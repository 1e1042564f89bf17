import gc
import tracemalloc


def peak_bytes(work):
    """The lesser of two runs: imports, compiling and other threads count too, but seldom twice.

    Cycles stay uncollected, as they do for long under the command's lazy collector.
    """
    peaks = []
    for _ in range(2):
        gc.disable()
        tracemalloc.start()
        try:
            work()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
            gc.enable()
    return min(peaks)
