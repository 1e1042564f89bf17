import tracemalloc


def peak_bytes(work):
    """The lesser of two runs: imports, compiling and other threads count too, but seldom twice."""
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        try:
            work()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)
