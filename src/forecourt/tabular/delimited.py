"""Parses CSV and other delimited text.

Polars reads a file in which every row is well formed. Any other is split by Python's slower reader, which reports
how many cells each row has. Otherwise a row could be read with its columns shifted, or a cut-off file look whole.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from statistics import mode

import polars as pl

from forecourt.errors import Invalid
from forecourt.tabular.batches import thread_pool
from forecourt.tabular.table import (
    BATCH_ROWS,
    HEADER_ROWS,
    MAX_CELL_MIB,
    MIB,
    LastCell,
    Table,
    Wanted,
    check_cells,
    check_shape,
    header_scores,
    plain,
    wanted_positions,
)

_USUAL_SEPARATORS = ",\t;|"
_SEPARATORS = f"{_USUAL_SEPARATORS}^~:"
_HEAD_BYTES = 100_000
_MAX_REGULAR_COLUMNS = 250
_BLOCK_BYTES = 2 * MIB
_MAX_BLOCK_BYTES = _BLOCK_BYTES + (MAX_CELL_MIB + 1) * MIB
_ENDING_LENGTHS = (4, 16)
_LINE_ENDS = (b"\n", b"\r")


def read_delimited(text: bytes, wanted: Wanted) -> Table:
    if not text or text.isspace():
        return Table()
    head = _head(text, _SEPARATORS)
    if not (found := _find_header(head, wanted)):
        return Table.without_header(row for rows in head.values() for row in rows)
    separator, above = found
    regular = None if above else _read_regular(text, separator, wanted)
    table = regular or _read_irregular(text, separator, above, wanted)
    if table.cells.is_empty() and not table.damage:
        below = islice(_Splitter(text, separator), above + 1, None)
        if not text.endswith(_LINE_ENDS):
            table.damage = (
                "The file is empty below its header, which no line break ends, so it may be cut off"
            )
        table.is_empty_list = not table.damage and not any("".join(row).strip() for row in below)
    return table


def read_well_formed(text: bytes, wanted: Wanted) -> Table | None:
    """Read a CSV that starts with its header and has only well-formed rows, at a cost that its size bounds."""
    found = _find_header(_head(text, _SEPARATORS), wanted) if re.match(rb'["\w]', text) else None
    table = _read_regular(text, found[0], wanted) if found and not found[1] else None
    return table if table and len(table.cells) else None


def read_rows(text: bytes, wanted: Wanted) -> list[list[str]]:
    """Split the whole text, by the separator that gives a row the most known names."""
    separator, _ = _find_header(_head(text, _USUAL_SEPARATORS), wanted) or (",", 0)
    rows = list(splitter := _Splitter(text, separator))
    if splitter.ends_in_quotes:
        raise Invalid(f"The file is cut off: row {len(rows) + 1} opens a quote that is never closed")
    return rows


def _head(text: bytes, separators: str) -> dict[str, list[list[str]]]:
    """Split the first rows by each separator."""
    return {
        separator: list(islice(_Splitter(text[:_HEAD_BYTES], separator), HEADER_ROWS))
        for separator in separators
    }


def _read_irregular(text: bytes, separator: str, above: int, wanted: Wanted) -> Table:
    splitter = _Splitter(text, separator)
    rows = islice(splitter, above, None)
    header = next(rows)
    fitter = _RowFitter(header, wanted)
    table = Table.from_batches(header, fitter.batches(rows, first=above + 2))
    last, is_open = fitter.last_row, splitter.ends_in_stray_quote or not text.endswith(_LINE_ENDS)
    if splitter.ends_in_quotes:
        table.cut_off(f"row {last + 1} opens a quote that is never closed", last + 1)
    elif is_open and fitter.ends_short:
        table.cut_off(f"row {last}, its last, lacks cells that the others have", last)
    elif is_open and fitter.ends:
        column = header[fitter.last_width - 1] if 0 < fitter.last_width <= len(header) else ""
        ends_row = not (fitter.last_is_short or splitter.ends_in_stray_quote)
        _inspect_last_cell(
            table, text, separator, LastCell(last, plain(column), ends_row), pl.Series(fitter.ends)
        )
    table.cells = fitter.accept_short_rows(table.cells)
    return table


def _inspect_last_cell(table: Table, text: bytes, separator: str, cell: LastCell, ends: pl.Series) -> None:
    """Record what the file itself shows about its last cell. `ends` has the last cell of each row."""
    forms = ends.fill_null("").str.replace_all(r"\d", "0")
    form, others = forms[-1], forms.head(-1)
    others_are_longer = (others.str.starts_with(form) & (others != form)).any()
    looks_whole = not others_are_longer and _ends_like(form, others)
    mark = separator.encode()
    if is_quoted := text.endswith(b'"') and not form.endswith('"'):
        # The cut could lie between the two quotes that stand for one.
        looks_whole = (others == form).any() or not others.str.contains('"', literal=True).any()
    elif text.endswith(mark) and not any(mark + end in text for end in _LINE_ENDS):
        looks_whole = False
        if any(mark + b'""' + end in text for end in _LINE_ENDS):
            table.cut_off(f"row {cell.row}, its last, lacks the quotes that end the others", cell.row)
            return
    table.last_cell = replace(
        cell,
        text=ends[-1] or "",
        is_quoted=is_quoted,
        looks_whole=looks_whole and cell.ends_row,
        others_are_longer=others_are_longer,
    )


def _ends_like(form: str, others: pl.Series) -> bool:
    """Check whether a cell has another's form, is the longest number, or ends as most of the others end."""
    filled = others.filter(others != "")
    if (others == form).any() or (set(form) == {"0"} and len(filled) and filled.str.contains("^0+$").all()):
        return True
    return any(
        filled.str.ends_with(ending).sum() * 2 > len(filled)
        and not filled.str.head(-1).str.contains(ending, literal=True).any()
        for ending in (form[-length:] for length in _ENDING_LENGTHS)
    )


def _read_regular(text: bytes, separator: str, wanted: Wanted) -> Table | None:
    header = next(iter(_Splitter(text[:_HEAD_BYTES], separator)))
    if not 1 < len(header) <= _MAX_REGULAR_COLUMNS:
        return None
    positions = list(wanted_positions(header, wanted))
    last, is_open = len(header) - 1, not text.endswith(_LINE_ENDS)
    grid = _read_grid(text, separator, len(header), sorted({*positions, last}) if is_open else positions)
    if grid is None:
        return None
    table = Table.from_columns(header, grid.select(map(str, positions)), 0)
    if is_open and len(grid) > 1:
        end = LastCell(len(grid), plain(header[last]))
        _inspect_last_cell(table, text, separator, end, grid[str(last)].slice(1))
    return table


def _read_grid(text: bytes, separator: str, width: int, positions: list[int]) -> pl.DataFrame | None:
    """Read these columns if every row has `width` well-formed cells. Blocks of rows are read in parallel."""
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\r\\n]*)'
    row = f"{cell}(?:{mark}{cell}){{{width - 1}}}"
    header = f"{separator.join(map(str, range(width)))}\n".encode()

    def read(span: slice) -> pl.DataFrame | None:
        if span.stop - span.start > _MAX_BLOCK_BYTES:
            return None
        block = header + memoryview(text)[span]
        ending = r"(?:\r?\n)*" if span.stop == len(text) else r"\r?\n"
        if not pl.Series([block]).cast(pl.String).str.contains(rf"\A{row}(?:\r?\n{row})*{ending}\z").item():
            return None
        ended = block if block.endswith(b"\n") else block + b"\n"
        return pl.read_csv(ended, separator=separator, infer_schema=False, columns=positions)

    parts, rows = [], -1
    with thread_pool() as threads, closing(threads.map(read, _blocks(text))) as blocks:  # type: ignore[type-var]
        for part in blocks:
            if part is None:
                return None
            parts.append(part)
            check_shape(rows := rows + len(part), width)
            check_cells(rows * len(positions))
    return pl.concat(parts)


def _blocks(text: bytes) -> Iterator[slice]:
    start = 0
    while start < len(text):
        end = _block_end(text, start)
        yield slice(start, end)
        start = end


def _block_end(text: bytes, start: int) -> int:
    """Find the first line break outside quotes after `_BLOCK_BYTES`. If none is near, the block is the rest."""
    position = start + _BLOCK_BYTES
    quotes = text.count(b'"', start, position)
    while end := text.find(b"\n", position, start + _MAX_BLOCK_BYTES) + 1:
        quotes += text.count(b'"', position, end)
        if quotes % 2 == 0:
            return end
        position = end
    return len(text)


def _find_header(head: dict[str, list[list[str]]], wanted: Wanted) -> tuple[str, int] | None:
    """Find the separator and the number of rows above the header that give the most known names."""
    scores = iter(header_scores((row for rows in head.values() for row in rows), wanted))
    candidates = (
        (next(scores), -above, separator == ",", separator)
        for separator, rows in head.items()
        for above in range(len(rows))
    )
    score, above, _, separator = max(candidates, default=(0, 0, False, ""))
    return (separator, -above) if score else None


class _Splitter:
    """Splits text into rows. A stray quote affects only its own line, and never swallows later ones."""

    def __init__(self, text: bytes, separator: str) -> None:
        # The head of a file may end in half a character.
        self._file = io.TextIOWrapper(io.BytesIO(text), "utf-8", errors="ignore", newline="")
        self._separator = separator
        self._row_lines: list[str] = []
        self._lines_done = 0
        self._read_again: deque[str] = deque()
        self.ends_in_quotes = self.ends_in_stray_quote = False

    def __iter__(self) -> Iterator[list[str]]:
        while True:
            reader = csv.reader(self._lines(), delimiter=self._separator, skipinitialspace=True, strict=True)
            try:
                for row in reader:
                    self._end_row()
                    yield row
                return
            except csv.Error as error:
                later = [line for line in self._row_lines[1:] if line.strip()]
                while len(self._row_lines) > 1:
                    self._read_again.appendleft(self._row_lines.pop())
                line = self._row_lines[0].rstrip("\r\n")
                self._end_row()
                if len(line) > csv.field_size_limit():
                    raise Invalid(
                        f"Line {self._lines_done} has a cell of over {csv.field_size_limit():,} characters"
                    ) from None
                if "end of data" in str(error):
                    # Tab-separated files are often written with no quoting at all. Then each line is a row.
                    if self._separator != "\t" or any("\t" not in each for each in later):
                        self.ends_in_quotes = True
                        return
                    self.ends_in_stray_quote = not later
                yield self._split_loosely(line)

    def _lines(self) -> Iterator[str]:
        while line := self._read_again.popleft() if self._read_again else self._file.readline():
            self._row_lines.append(line)
            yield line

    def _end_row(self) -> None:
        self._lines_done += len(self._row_lines)
        self._row_lines = []

    def _split_loosely(self, line: str) -> list[str]:
        if self._separator == "\t":
            return [cell[1:-1] if cell[:1] == cell[-1:] == '"' else cell for cell in line.split("\t")]
        return next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))


class _RowFitter:
    """Fits rows to the header, and keeps track of those that do not fit."""

    def __init__(self, header: list[str], wanted: Wanted) -> None:
        check_shape(0, len(header))
        self._header = header
        self._positions = list(wanted_positions(header, wanted))
        self._named = max(position for position, name in enumerate(header) if name.strip()) + 1
        self._short: dict[int, int] = {}
        self._keeps_blank_ends = False
        self.last_row = self.last_width = 0
        self.ends: list[str] = []

    def batches(self, rows: Iterator[list[str]], first: int) -> Iterator[pl.DataFrame]:
        self.last_row, width = first - 1, len(self._header)
        while batch := list(islice(rows, BATCH_ROWS)):
            self.ends += (row[-1] for row in batch if row)
            self.last_width = len(batch[-1])
            faults: list[str | None] = [None] * len(batch)
            raw = faults.copy()
            usual = mode([len(row) for row in batch if row] or [width])
            for at, row in enumerate(batch):
                if len(row) != width:
                    if fault := self._width_fault(row, self.last_row + 1 + at, usual):
                        faults[at], raw[at] = fault, " ".join(row)
                    batch[at] = (row + [""] * width)[:width]
                elif row == self._header:  # Files that were joined repeat it.
                    batch[at] = [""] * width
                elif not row[self._named - 1] and any(row):
                    self._keeps_blank_ends = True
            numbers = pl.int_range(self.last_row + 1, self.last_row + 1 + len(batch), eager=True)
            self.last_row += len(batch)
            columns = {str(position): [row[position] for row in batch] for position in self._positions}
            texts = pl.DataFrame(
                {**columns, "_fault": faults, "_raw": raw},
                schema=dict.fromkeys([*columns, "_fault", "_raw"], pl.String),
            )
            yield texts.with_columns(_row=numbers)

    def _width_fault(self, row: list[str], number: int, usual: int) -> str | None:
        """Describe a row whose width does not fit the header.

        Blank cells past the header are harmless if most rows have them. In one row, they suggest a shift.
        """
        if (
            self._named <= len(row) <= max(usual, len(self._header))
            and not "".join(row[len(self._header) :]).strip()
        ):
            return None
        if not "".join(row).strip():
            return None
        if len(row) < self._named:
            self._short[number] = len(row)
        return f"The row has {len(row)} cells, and the header has {self._named}"

    @property
    def last_is_short(self) -> bool:
        return self.last_row in self._short

    @property
    def ends_short(self) -> bool:
        others = (cells for number, cells in self._short.items() if number != self.last_row)
        return self._short.get(self.last_row, self._named) < min(others, default=self._named)

    def accept_short_rows(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Clear the faults of short rows if the exporter omits trailing blank cells, so that no row ends in one.

        A single short row could as well lack a cell in the middle.
        """
        if self._keeps_blank_ends or len(self._short) < 2:
            return cells
        return cells.with_columns(pl.when(~pl.col("_row").is_in(list(self._short))).then("_fault"))
