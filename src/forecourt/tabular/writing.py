"""Writes CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from typing import Protocol

from pydantic import BaseModel

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class Values(Protocol):
    """A dict or a database row. A long report would spend most of its time on making models."""

    def __getitem__(self, name: str, /) -> object: ...


def write_csv(model: type[BaseModel], rows: Iterable[Values], totals: Iterable[BaseModel] = ()) -> bytes:
    """Write a column for each field of the model. A row of totals says "Total" in the first."""
    file, names = io.StringIO(), list(model.model_fields)
    # Where a spreadsheet splits on semicolons, unquoted text could start a cell of its own.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(field.alias for field in model.model_fields.values())
    writer.writerows([_as_text_or_number(row[name]) for name in names] for row in rows)
    writer.writerows(
        ["Total", *(_as_text_or_number(getattr(row, name, None)) for name in names[1:])] for row in totals
    )
    return file.getvalue().encode("utf-8-sig")


def _as_text_or_number(value: object) -> object:
    """Keep a spreadsheet from running users' text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
