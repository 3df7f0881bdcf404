"""Parses a feed in two steps: `read_feed` finds its columns, and `parse_feed` turns its rows into cars.

Between them the caller looks up the file's dealers, whose settings decide what an unnamed unit or currency is.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import IO

import polars as pl
import xxhash

from forecourt.access import DealerIds, only_dealer
from forecourt.errors import Invalid, TooLarge
from forecourt.inventory.feeds import cleaning, columns, endings, lists, sql, titles, vins
from forecourt.inventory.feeds.locales import Locale
from forecourt.inventory.feeds.mapping import FieldMapping, choose_columns, unread_columns
from forecourt.inventory.keywords import SEARCH_COLUMNS_VERSION
from forecourt.settings import Inventory
from forecourt.tabular import Table, map_batches, plain, read_table
from forecourt.text import strip_nul

MAX_CARS = 1_200_000

_MAX_FIELDS_SHOWN = 100
_MAX_STATUSES_SHOWN = 20
_REQUIRED = ("vin", "dealerId", "year", "make", "model")
_FROM_FEED = [*sql.VEHICLE_COLUMNS, *sql.DETAIL_COLUMNS]


@dataclass(frozen=True)
class FeedOptions:
    columns: dict[str, str] = field(default_factory=dict)
    """The column for a field, where the file's names are not known ones."""
    values: dict[str, str] = field(default_factory=dict)
    """One value for a field, in every row."""
    dry_run: bool = False
    force: bool = False
    scope: DealerIds = None
    """The dealers whose stock may change."""
    source: str = "feed"
    """What the record of imports calls the file."""
    feed: str | None = None
    """The saved feed that it belongs to."""
    statuses: dict[str, str] = field(default_factory=dict)
    """`available` or `unavailable` for each of the file's own statuses."""

    @property
    def default_dealer(self) -> str | None:
        """The dealer of a file that names none."""
        return only_dealer(self.scope)


@dataclass(frozen=True)
class FeedFile:
    table: Table
    sources: cleaning.Sources
    header: list[str]
    mapping: FieldMapping
    values: dict[str, str]
    notes: list[str]
    dealer_names: list[str]
    size: int


@dataclass(frozen=True)
class FileDealers:
    """All that the store's dealers decide about how a file is parsed, by the file's names for them."""

    names: list[str]
    ids: dict[str, str]
    locales: dict[str, Locale]


@dataclass(frozen=True)
class ParsedFeed:
    rows: pl.DataFrame
    """One for each of the file's, with its number in `row` and, if it is rejected, a `reason`."""
    header: list[str]
    mapping: FieldMapping
    values: dict[str, str]
    notes: list[str]
    assumptions: list[str]
    unread_columns: dict[str, str | None]
    unknown_statuses: dict[str, int]
    open_end: endings.OpenEnd | None
    is_partial: bool
    """The file may be only part of the stock, so the cars that it lacks stay on sale."""
    dealers: FileDealers
    is_abridged: bool = False
    """The rows have enough to plan and report an import, but not to write a car."""


def read_feed(file: IO[bytes], options: FeedOptions, settings: Inventory) -> FeedFile:
    """Read and close a file, and map its columns. Refuse one that is cut off, empty or lacks a required field."""
    size = file.seek(0, io.SEEK_END)
    chosen, values = columns.chosen_columns(options.columns), columns.by_field(options.values)
    asked_for = set(map(plain, chosen.values()))
    wanted = cache(lambda name: name in asked_for or columns.is_known(name))
    table, notes = read_table(file, wanted, settings.max_feed_bytes), []
    header, rows = [name for name in table.header if not columns.is_private(name)], len(table.cells)
    if not rows:
        _require_empty_list(table, chosen, header)
        notes.append(
            require_force("The file is an empty list of cars", options, "takes its dealer's cars off sale")
        )
    elif table.damage:
        notes.append(require_force(table.damage, options))
    if rows > MAX_CARS:
        raise TooLarge(f"The file has {rows:,} cars, and the limit is {MAX_CARS:,}")

    mapping = choose_columns(table, chosen, values) if rows else {}
    if options.default_dealer and "dealerId" not in mapping:
        values.setdefault("dealerId", options.default_dealer)
    elif "dealerId" not in mapping | values and "dealerName" in mapping:
        mapping["dealerId"] = mapping["dealerName"]
    if rows:
        of_title = titles.FIELDS if "title" in mapping else ()
        _require_fields({*mapping, *values, *of_title}, header, unread_columns(header, mapping), chosen)
        if "condition" not in mapping | values:
            notes.append("The file has no condition column, so its cars are taken as used.")
        if "price" not in mapping | values:
            notes.append("The file has no price column, so its cars have no price.")

    fields = {
        name: {column: table.cells[plain(column)] for column in found} for name, found in mapping.items()
    }
    if "title" in fields:
        notes.append(f"The year, make, model and trim are read from the column {mapping['title'][0]}.")
        for name, cells in titles.split_titles(cleaning.Sources(rows, fields).first("title")).items():
            # In a product catalog the brand may be the dealer's name, so the title's make comes first.
            own = fields.get(name, {})
            fields[name] = {"title": cells, **own} if name == "make" else {**own, "title": cells}
    for name, value in values.items():
        fields[name] = {"": pl.repeat(strip_nul(value).strip() or None, rows, dtype=pl.String, eager=True)}
    sources = cleaning.Sources(rows, fields)
    names = cleaning.single_spaced(sources.first("dealerId").drop_nulls().unique())
    dealer_names = names.filter(names.str.len_chars() <= cleaning.MAX_NAME_LENGTH).to_list()
    return FeedFile(table, sources, header, mapping, values, notes, dealer_names, size)


def parse_feed(file: FeedFile, options: FeedOptions, settings: Inventory, dealers: FileDealers) -> ParsedFeed:
    """Turn a file's rows into cars."""
    numbered = file.table.cells.select(row="_row", reason="_fault", raw="_raw")
    cars, assumptions = cleaning.clean(
        numbered, file.sources, options.statuses, dealers.locales, settings.currency
    )
    cars = vins.assign_keys(cars, dealers.ids)
    unread, statuses = unread_columns(file.header, file.mapping), _unknown_statuses(cars)
    notes = [*file.notes, *_describe_gaps(file, cars, unread, statuses)]
    rows = cars.select("row", "reason", "raw", "sold", "vin", *_FROM_FEED, *cleaning.NOT_STORED)
    rows = rows.with_columns(map_batches(rows, _digests))
    end = endings.open_end(file.table, file.mapping, rows, file.size)
    if is_page := bool(file.table.paging) and not options.force:
        notes.append(
            f"The file's field {file.table.paging} says that it is one page of a longer list. "
            "Join the pages or, if this is the whole stock, force the import."
        )
    return ParsedFeed(
        rows,
        file.header,
        file.mapping,
        file.values,
        notes,
        assumptions,
        unread,
        statuses,
        end,
        is_page,
        dealers,
    )


def _unknown_statuses(cars: pl.DataFrame) -> dict[str, int]:
    """Count the rows of each unknown status. Refuse a file that has no other."""
    found = cars["unknown_status"].filter(cars["reason"].is_null())
    counts = found.drop_nulls().value_counts().sort("count", "unknown_status", descending=[True, False])
    statuses = dict(counts.head(_MAX_STATUSES_SHOWN).rows())
    if statuses and not found.has_nulls():
        raise Invalid(
            f"No row has a known status, so nothing was changed. {_status_advice(statuses)}",
            unknownStatuses=statuses,
        )
    return statuses


def _status_advice(statuses: dict[str, int]) -> str:
    listed = ", ".join(f'"{status}" ({count:,})' for status, count in statuses.items())
    return f"In the mapping, say whether each of these means available or unavailable: {listed}."


def _describe_gaps(
    file: FeedFile, cars: pl.DataFrame, unread: dict[str, str | None], statuses: dict[str, int]
) -> Iterator[str]:
    """Describe what the file holds and its cars do not get."""
    if statuses:
        yield f"Cars whose status is not known are kept off sale. {_status_advice(statuses)}"
    if without_vin := cars["lacks_vin"].sum():
        column = file.mapping.get("vehicleId", ["vehicleId"])[0]
        yield f"Cars with no VIN are identified by their dealer and their {column}: {without_vin:,}."
    link_advice = "hold no http or https URL. If they are relative, set dealerUrl to the dealer's site"
    for name, is_lost, problem in (
        ("url", cars["url"].is_null(), link_advice),
        ("photos", cars["photos"] == lists.EMPTY, link_advice),
        ("dateInStock", cars["date_in_stock"].is_null(), "hold no date"),
    ):
        if name in file.mapping and len(lost := file.sources.first(name).filter(is_lost).drop_nulls()):
            yield f'Values of {name} were dropped ({len(lost):,}), such as "{lost[0][:100]}". They {problem}.'
    for column, likely in unread.items():
        if likely and likely not in file.mapping | file.values:
            yield f"The column {column} was not read. If it holds the field {likely}, map it."


def require_force(problem: str, options: FeedOptions, effect: str = "takes what there is") -> str:
    """Refuse an incomplete file unless the import is forced. Then return the report's note on it."""
    if not options.force:
        raise Invalid(f"{problem}. Nothing was changed. A forced import {effect}.")
    return f"{problem}."


def _require_empty_list(table: Table, chosen: dict[str, str], header: list[str]) -> None:
    """Refuse, even when forced, a file with no rows that is not an empty list of cars."""
    is_of_cars = not table.header or {"vin", "vehicleId"} & {
        *chosen,
        *columns.match_columns(table.header, {}),
    }
    if table.is_empty_list and is_of_cars and not table.damage:
        return
    cause = table.damage or ("No row below its header has a known field" if header else "The file is empty")
    fields = f" Its fields are: {', '.join(header[:_MAX_FIELDS_SHOWN])}" if header else ""
    raise Invalid(
        f"No car could be read from the file, so nothing was changed. {cause.rstrip('.')}.{fields}",
        columns=header,
    )


def _require_fields(
    given: set[str], header: list[str], unread: dict[str, str | None], chosen: dict[str, str]
) -> None:
    # An id stands in for the VIN, unless the VIN seems to be there under another name.
    if "vehicleId" in given and ("vin" not in unread.values() or {"vin", "vehicleId"} & chosen.keys()):
        given = given | {"vin"}
    if missing := [name for name in _REQUIRED if name not in given]:
        cure = (
            "Choose the dealer" if missing == ["dealerId"] else "Map a column to each, or set a fixed value"
        )
        if {"vin", "year", "make", "model"} <= {*missing}:
            cure = "Check that it has a header row, and map a column to each"
        likely = "".join(f" {column} may hold {name}." for column, name in unread.items() if name in missing)
        raise Invalid(
            f"The file has no column for {', '.join(missing)}. {cure}.{likely} Its columns are: {', '.join(header)}",
            columns=header,
            missing=missing,
        )


def _digests(rows: pl.DataFrame) -> pl.Series:
    """Hash what each row stores. Polars' own hash may change with its version, and would rewrite every car."""
    cells = (pl.col(name).cast(pl.String).fill_null("") for name in _FROM_FEED if name != "dealer_id")
    joined = pl.concat_str(pl.lit(str(SEARCH_COLUMNS_VERSION)), *cells, separator="\0").cast(pl.Binary)
    digests = list(map(xxhash.xxh3_64_intdigest, rows.select(joined).to_series().to_list()))
    return pl.Series("digest", digests, pl.UInt64).reinterpret(signed=True)
