"""Works on a large frame a batch of rows at a time, on several cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

_BATCH_ROWS = 5000
_MAX_THREADS = 4


def thread_pool() -> ThreadPoolExecutor:
    """Make threads for work that keeps to one core, as NumPy and Polars' text functions do."""
    return ThreadPoolExecutor(min(pl.thread_pool_size(), _MAX_THREADS))


def map_batches(rows: pl.DataFrame, compute: Callable[[pl.DataFrame], pl.Series]) -> pl.Series:
    """Compute a column in batches, so that no step copies all of a file's text at once."""
    if len(rows) <= _BATCH_ROWS:
        return compute(rows)
    with thread_pool() as threads:
        return pl.concat(threads.map(compute, rows.iter_slices(_BATCH_ROWS)), rechunk=True)
