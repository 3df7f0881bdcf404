"""Reads CSV, xlsx, JSON and XML files into columns of text, and writes CSV."""

from forecourt.tabular.archives import check_size
from forecourt.tabular.batches import map_batches, thread_pool
from forecourt.tabular.cells import ANSWERS, hundredths, yes_or_no
from forecourt.tabular.grids import Grid, column_letters
from forecourt.tabular.isolation import read_grids, read_table
from forecourt.tabular.table import LastCell, Rejected, Table, plain
from forecourt.tabular.writing import write_csv

__all__ = [
    "ANSWERS",
    "Grid",
    "LastCell",
    "Rejected",
    "Table",
    "check_size",
    "column_letters",
    "hundredths",
    "map_batches",
    "plain",
    "read_grids",
    "read_table",
    "thread_pool",
    "write_csv",
    "yes_or_no",
]
