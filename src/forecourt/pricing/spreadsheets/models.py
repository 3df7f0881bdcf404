"""How to read a lender's spreadsheet, and the report of what was understood."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, ValidationError

from forecourt.errors import Invalid, explain
from forecourt.values import Editable, Model, Name, one_value_each


class SheetMapping(Editable):
    """What a lender's file does not say, or says in words that are not known."""

    read_only = frozenset({"lender"})

    values: Annotated[dict[Name, Name], Field(max_length=50)] = Field(
        default={}, description="What the file leaves out, such as its `lender` and `condition`."
    )
    columns: Annotated[dict[Name, Name], Field(max_length=200)] = Field(
        default={}, description="A known heading, such as `Tier 1 MF`, and the file's name for that column."
    )
    ignore: Annotated[list[Name], Field(max_length=200)] = Field(
        default=[], description="Columns and worksheets that are not to be read."
    )

    @classmethod
    def of(cls, values: Sequence[str] | None, columns: Sequence[str] | None = None) -> Self:
        """Parse `FIELD=VALUE` and `FIELD=COLUMN` texts. The field `ignore` may be repeated."""
        fixed, mapped = list(_pairs(values)), list(_pairs(columns))
        try:
            return cls(
                values=one_value_each((field, value) for field, value in fixed if field != "ignore"),
                columns=one_value_each((field, column) for field, column in mapped if field != "ignore"),
                ignore=[name for field, name in fixed + mapped if field == "ignore"],
            )
        except ValidationError as error:
            raise Invalid(explain(error.errors())) from None


def _pairs(texts: Sequence[str] | None) -> Iterator[tuple[str, str]]:
    for text in texts or []:
        field, _, value = (part.strip() for part in text.partition("="))
        if not field or not value:
            raise Invalid(f"{text!r} needs the form FIELD=VALUE")
        yield field, value


class SavedMapping(SheetMapping):
    lender: str


class ColumnRead(Model):
    column: str = Field(description="Its letter.")
    heading: str
    meaning: str


class TableRead(Model):
    file: str
    worksheet: str | None
    header_row: int
    rows: int
    figures: int
    not_offered: int = Field(description="Cells that are blank or say N/A.")
    columns: list[ColumnRead]
    applies_to: list[str] = Field(description="What titles and fixed values say about every row.")


class Reading(Model):
    """What was understood of the spreadsheets, and what was not."""

    tables: list[TableRead] = []
    unread_columns: list[str] = []
    unread_text: list[str] = Field(default=[], description="Titles, footnotes and whole worksheets.")
    assumptions: list[str] = []

    def assume(self, text: str) -> None:
        if text not in self.assumptions:
            self.assumptions.append(text)

    def lines(self) -> Iterator[str]:
        for table in self.tables:
            name = ", ".join(filter(None, (table.file, table.worksheet)))
            yield (
                f"{name}: header in row {table.header_row}. "
                f"Rows: {table.rows:,}. Figures: {table.figures:,}. Not offered: {table.not_offered:,}."
            )
            if table.applies_to:
                yield f"  For {'; '.join(table.applies_to)}"
            yield from (f"  {each.column:>2}  {each.heading}: {each.meaning}" for each in table.columns)
        yield from (f"Column not read: {each}" for each in self.unread_columns)
        yield from (f"Not read: {each}" for each in self.unread_text)
        yield from (f"Assumed: {each}" for each in self.assumptions)
