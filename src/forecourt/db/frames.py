"""Copies Polars frames to and from PostgreSQL with COPY."""

import asyncio
import io
from collections.abc import AsyncIterator, Mapping

import polars as pl

from forecourt.db.connections import Connection

_ROWS_PER_CHUNK = 5000
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


async def copy_frame(conn: Connection, table: str, frame: pl.DataFrame) -> None:
    """Append the frame to the columns of the same names."""
    schema, _, name = table.rpartition(".")
    await conn.copy_to_table(name, schema_name=schema or None, source=_chunks(frame), columns=frame.columns)


def _as_copy_text(rows: pl.DataFrame) -> bytes:
    """Serialize rows in COPY's text format, which PostgreSQL reads far faster than CSV."""
    escaped = [
        column.str.replace_many(_ESCAPES)
        for column in rows.iter_columns()
        if column.dtype == pl.String and column.str.contains(r"[\\\t\n\r]").any()
    ]
    rows.with_columns(escaped).write_csv(
        buffer := io.BytesIO(), include_header=False, separator="\t", null_value=r"\N", quote_style="never"
    )
    return buffer.getvalue()


async def _chunks(frame: pl.DataFrame) -> AsyncIterator[bytes]:
    """Yield the frame in chunks, serializing each in a thread while PostgreSQL reads the previous one."""
    previous = None
    for rows in frame.iter_slices(_ROWS_PER_CHUNK):
        chunk = asyncio.get_running_loop().run_in_executor(None, _as_copy_text, rows)
        if previous:
            yield await previous
        previous = chunk
    if previous:
        yield await previous


async def read_frame(
    conn: Connection, schema: Mapping[str, pl.DataType], query: str, *args: object
) -> pl.DataFrame:
    """Read a query's rows into a frame. `schema` names its columns in order; cast a boolean to text."""
    buffer = io.BytesIO()

    async def keep(chunk: bytes) -> None:
        buffer.write(chunk)

    await conn.copy_from_query(query, *args, output=keep, format="csv", header=True)
    return await asyncio.to_thread(pl.read_csv, buffer.getvalue(), schema=dict(schema))
