"""Distinguishes a CSV that is cut off in its last cell from one that only lacks its last line break.

The bytes alone cannot, so the cell is compared with the rest of its column and with its car in stock.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import polars as pl
from pydantic.alias_generators import to_snake

from forecourt.inventory.feeds import lists, sql
from forecourt.inventory.sql import LIST_COLUMNS, LIST_SEPARATOR
from forecourt.tabular import LastCell, Table, plain

MIN_ROWS_TO_COMPARE = 10
_LONG = ("description", "url", *LIST_COLUMNS)
_OPTIONAL = (*_LONG, "mileage", "msrp", "trim", "bodyStyle", "engine", "exteriorColor", "interiorColor")
_NUMBERS = {"price": "price_cents", "msrp": "msrp_cents", "mileage": "mileage"}
# A feed's name for a dealer need not be the id that is stored.
_STORED = {"vin", *sql.VEHICLE_COLUMNS, *sql.DETAIL_COLUMNS} - {"dealer_id"}
_VIN_LENGTH = 17
_IDENTIFYING = ("vin", "vehicleId", "dealerId", "availability")


class Verdict(Enum):
    WHOLE = auto()
    CUT = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class OpenEnd:
    """The last cell of a file, with no line break after it to show that it is whole."""

    cell: LastCell
    car: dict[str, Any]
    """Its row, cleaned."""
    field: str | None
    """None if its column is not read."""
    text: str
    file_bytes: int
    column_has_blanks: bool = False
    column_has_suffixes: bool = False
    """Something follows the digits in another of the column's cells."""
    is_short_for_column: bool = False

    @property
    def key(self) -> str:
        """Identify the place where the file ends: the car and its last cell."""
        # An unread column may count the days in stock.
        form = self.text if self.field else re.sub(r"\d", "0", self.cell.text)
        return hashlib.sha256(f"{self.car['vin']} {self.cell.column} {form}".encode()).hexdigest()

    def verdict(self, stored: Mapping[str, Any] | None) -> Verdict:
        """Decide whether the cell is whole, given the row's car in stock."""
        now, before = self._value(self.car), self._value(stored)
        if self.cell.is_quoted:
            if before.startswith(f'{now}"'):
                return Verdict.CUT
            if self.cell.looks_whole:
                return Verdict.WHOLE
        if before != now and before.startswith(now) and not self.car["reason"]:
            # A value can be taken away, and a word such as "Call" can stand for a price.
            return Verdict.CUT if now or not (self.text or self.column_has_blanks) else Verdict.UNKNOWN
        if self.cell.ends_row and self._agrees(now, before):
            return Verdict.WHOLE
        if self.is_short_for_column:
            return Verdict.CUT
        has_fallen = self.field in _NUMBERS and now and before and int(now) * 2 < int(before)
        return Verdict.WHOLE if self.cell.looks_whole and not has_fallen else Verdict.UNKNOWN

    def could_damage(self, stored: Mapping[str, Any] | None) -> bool:
        """Whether the row, if it is cut, would overwrite a whole value, misprice a car or stand for another."""
        if self.field in _IDENTIFYING:
            return True
        if stored and stored["digest"] == self.car["digest"]:
            return False
        if self.cell.others_are_longer and self._value(self.car) and self.field not in _OPTIONAL:
            return True
        if stored is None:
            return False
        if not self.cell.ends_row or (self.field and self._column not in _STORED):
            return True
        return self._value(stored) not in ("", self._value(self.car))

    def blank(self, stored: Mapping[str, Any] | None) -> dict[str, str | None]:
        """Return the cell's column and its blank value, if the car is better stored without it."""
        is_suspect = self.field in (_OPTIONAL if self.cell.others_are_longer else _LONG)
        if not (is_suspect and self._value(self.car)) or self._value(stored):
            return {}
        return {self._column: lists.EMPTY if self.field in LIST_COLUMNS else None}

    @property
    def location(self) -> str:
        what = f'the {self.field} "{self.text[-60:]}"' if self.field and self.text else "the last cell"
        return f"{what} of row {self.cell.row}"

    @property
    def _column(self) -> str:
        return _NUMBERS.get(self.field or "") or to_snake(self.field or "")

    def _value(self, car: Mapping[str, Any] | None) -> str:
        """Return a car's value for the field, as text of which a cut would leave a prefix."""
        value = car[self._column] if car and self._column in _STORED else None
        if value is None:
            return ""
        if self.field in LIST_COLUMNS:
            return str(value).replace(LIST_SEPARATOR, " ")
        return str(value // 100 if self._column.endswith("_cents") else value)

    def _agrees(self, now: str, before: str) -> bool:
        """Whether the stock, or the length of a VIN, shows that the cell is whole."""
        if self.field == "vin" and len(now) == _VIN_LENGTH:
            return True
        if not (now and before):
            return False
        if self.field in _NUMBERS:
            # A number that lacks a digit is a tenth of itself. Cents or a unit could follow one that does not.
            is_bare = self.text.isdigit() and not self.column_has_suffixes
            return is_bare and int(now) * 2 > int(before)
        return now == before and self.text.casefold().endswith(before.split()[-1].casefold())


def open_end(
    table: Table, mapping: dict[str, list[str]], rows: pl.DataFrame, file_bytes: int
) -> OpenEnd | None:
    """Describe the file's last cell if no line break follows it. `rows` are the table's rows, cleaned."""
    if not (cell := table.last_cell) or rows.is_empty() or rows["row"][-1] != cell.row:
        return None
    car = rows.row(-1, named=True)
    field = next((name for name, found in mapping.items() if cell.column in map(plain, found)), None)
    if not field:
        return OpenEnd(cell, car, None, "", file_bytes)
    texts = table.cells[cell.column]
    text, others = texts[-1] or "", texts.head(-1).filter(rows["reason"].head(-1).is_null())
    has_usual_length = field == "vin" or (field in ("price", "msrp") and bool(car[_NUMBERS[field]]))
    return OpenEnd(
        cell,
        car,
        field,
        text,
        file_bytes,
        column_has_blanks=others.has_nulls(),
        column_has_suffixes=others.str.contains(r"^\d+\D").any(),
        is_short_for_column=_is_short(text, others, by_length=has_usual_length),
    )


def _is_short(text: str, others: pl.Series, *, by_length: bool) -> bool:
    """Check whether a cell is shorter than all the others in its column, or else the start of most of them."""
    filled = others.filter(others.str.contains("[^0.,]"))
    if len(filled) < MIN_ROWS_TO_COMPARE or not text.strip("0") or (filled == text).any():
        return False
    if by_length:
        return bool((filled.str.len_chars() > len(text)).all())
    return filled.str.starts_with(text).sum() * 2 > len(filled)
