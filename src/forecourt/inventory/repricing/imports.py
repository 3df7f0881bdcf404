"""The pricing steps of a feed import."""

from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

import polars as pl

from forecourt.db import Connection, Database
from forecourt.deals import DealerTerms
from forecourt.inventory.repricing import changes, frames, sql
from forecourt.inventory.repricing.dealer_terms import current_terms
from forecourt.inventory.repricing.models import PRICES_WANTED
from forecourt.inventory.repricing.movements import Movements
from forecourt.inventory.repricing.service import apply_pending_changes
from forecourt.pricing import Pricer, to_array_text
from forecourt.pricing.programs import load_programs
from forecourt.queue import Outgoing, publish
from forecourt.settings import Settings

PRICE_COLUMNS = ["card_id", "formula_results", "pending", "stale"]
"""The columns of `inventory.vehicles` that `price` adds, ready for COPY."""

_NUMBERS = ["year", "mileage", "price_cents", "msrp_cents"]
_IDENTITY = ["dealer_id", "make", "year", "model_code", "condition", "certification_tier"]
_TEXT = ["vin", "dealer_id", "make", "model", "trim", "model_code", "condition", "certification_tier"]

c = pl.col


class Rates(NamedTuple):
    """What all of an import's cars are priced by."""

    pricer: Pricer
    terms: dict[str, DealerTerms]


async def prepare(db: Database, settings: Settings) -> list[str]:
    """Load program files before the import's transaction, and return notes for its report.

    Programs that have changed go to the whole stock, or two like cars would show different payments.
    """
    problems, notes = await load_programs(db, settings.pricing), []
    if await apply_pending_changes(db, settings.pricing):
        notes.append("Program files have changed, so the cars in stock were repriced first.")
    if problems:
        notes.append("Some program files could not be used. The report of a pricing resync says why.")
    return notes


async def load_rates(conn: Connection, settings: Settings, dealer_ids: list[str]) -> Rates:
    """Load the rates for these dealers' cars, and note them as seen if repricing has yet to see any."""
    terms = await current_terms(conn, dealer_ids)
    await conn.execute(sql.INIT_SEEN_TERMS, terms)
    await conn.execute(sql.INIT_SOURCES_HASH, settings.pricing.sources_hash)
    return Rates(await Pricer.load(conn, settings.pricing, recent_only=True), terms)


async def price(
    conn: Connection, rates: Rates, cars: pl.DataFrame
) -> tuple[pl.DataFrame, Callable[[], Movements]]:
    """Add `PRICE_COLUMNS` to the cars about to be written, and queue the API calls that they need.

    Also return a function that finds the payments that move, with no connection. The caller holds `sql.LOCK_PRICES`.
    """
    pricer, terms = rates
    listed = await frames.read_cars(
        conn, sql.CARS_BY_VIN, cars["vin"].filter(~cars["is_new"]).str.join("\x1f").item()
    )
    after = (
        cars.select(c(_TEXT).cast(pl.String), c(_NUMBERS).cast(pl.Int64))
        .pipe(frames.with_regions, terms)
        .join(listed, on="vin", how="left", maintain_order="left", suffix="_before")
    )
    before = frames.as_before(after).with_columns(
        price_cents="price_cents_before", msrp_cents="msrp_cents_before"
    )
    # Only a new mileage leaves the old rates near enough to stand in until the API has answered.
    same_car = pl.all_horizontal(c(name).eq_missing(c(f"{name}_before")) for name in _IDENTITY)
    after = await changes.match(conn, pricer, after, same_car & ~c("old_pending"))
    after = await changes.apply_cards(conn, pricer, after)
    offers = await changes.offers_of(conn, after)
    prices = after.select(PRICE_COLUMNS).with_columns(formula_results=to_array_text(c("formula_results")))
    if (after["pending"] | after["stale"]).any():
        await publish(conn, [Outgoing(PRICES_WANTED, str(uuid4()))])

    def find_movements() -> Movements:
        return Movements.of(changes.compare(before, terms, after, terms, offers), pl.lit("import"))

    return cars.with_columns(prices), find_movements


async def removed(conn: Connection) -> None:
    """Clear the cached gaps, in the transaction that removed cars."""
    await conn.execute(sql.CLEAR_CACHED_GAPS)
