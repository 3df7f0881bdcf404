"""Sample values of each mapped field, as they were understood."""

import polars as pl
from pydantic.alias_generators import to_snake

from forecourt.inventory.feeds.parsing import ParsedFeed
from forecourt.inventory.feeds.planning import format_cents
from forecourt.inventory.sql import LIST_COLUMNS, LIST_SEPARATOR

SAMPLES_PER_FIELD = 3
MAX_SAMPLE_LENGTH = 100
ROWS_SAMPLED = 1000

_MILES = pl.format("{} miles", "mileage")
_DERIVED = {
    "price": format_cents("price_cents"),
    "msrp": format_cents("msrp_cents"),
    "mileage": _MILES,
    "mileageUnit": _MILES,
    "title": pl.concat_str("year", "make", "model", "trim", separator=" ", ignore_nulls=True),
    "certified": pl.when(pl.col("condition") == "certified").then(pl.lit("yes")).otherwise(pl.lit("no")),
    "availability": pl.when("sold").then(pl.lit("not for sale")).otherwise(pl.lit("for sale")),
    **{name: pl.col(name).str.extract(f"([^{LIST_SEPARATOR}]+)") for name in LIST_COLUMNS},
}


def sample_values(parsed: ParsedFeed) -> dict[str, list[str]]:
    """Give the first few distinct values of each mapped field."""
    rows = parsed.rows.head(ROWS_SAMPLED)

    def sample(field: str) -> list[str]:
        text = _DERIVED.get(field, pl.col(to_snake(field))).cast(pl.String).str.head(MAX_SAMPLE_LENGTH)
        distinct = text.drop_nulls().unique(maintain_order=True)
        return rows.select(distinct.head(SAMPLES_PER_FIELD)).to_series().to_list()

    return {field: sample(field) for field in parsed.mapping}
