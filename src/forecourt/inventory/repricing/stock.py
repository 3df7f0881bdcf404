"""One pass over the stock, in one transaction: matches cars to their cards, and writes those that changed."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from forecourt.db import Connection
from forecourt.db.frames import copy_frame
from forecourt.deals import DealerTerms
from forecourt.inventory.repricing import changes, frames, sql
from forecourt.inventory.repricing.dealer_terms import TermsChanges
from forecourt.inventory.repricing.movements import Movements
from forecourt.notify import alert
from forecourt.pricing import Pricer, to_array_text
from forecourt.settings import Pricing

_BATCH_CARS = 250_000

c = pl.col

_DIFFERS = (
    c("card_id").ne_missing(c("old_card_id"))
    | (c("pending") != c("old_pending"))
    | (c("stale") != c("old_stale"))
)


@dataclass(frozen=True)
class Repricing:
    repriced: int
    cars: pl.DataFrame
    """The cars in its scope, after repricing."""
    terms: Mapping[str, DealerTerms]
    pricer: Pricer


async def reprice(
    conn: Connection,
    settings: Pricing,
    *,
    whole_stock: bool,
    progress: Callable[[int, int], None] | None = None,
) -> Repricing:
    """Give cars their current cards. The caller holds `sql.LOCK_PRICES`.

    Without `whole_stock`, it takes the cars that wait for an API, and those whose dealer or date has changed.
    """
    pricer, dealers = await Pricer.load(conn, settings), await TermsChanges.read(conn)
    affected = dealers.changed_dealers, await dealers.cards_crossing_dates(conn)
    if whole_stock:
        cars = await frames.read_cars(conn, sql.CARS)
    else:
        cars = await frames.read_cars(conn, sql.WAITING_OR_AFFECTED_CARS, *affected)
    cars = await changes.match(conn, pricer, frames.with_regions(cars, dealers.now), ~c("old_pending"))
    may_move = _DIFFERS | _is_in("dealer_id", affected[0]) | _is_in("card_id", affected[1])
    parts = [cars.filter(~may_move).with_columns(formula_results="old_formula_results")]
    repriced = lost = 0
    if len(candidates := cars.filter(may_move)):
        writer = _Writer(conn, _swaps(cars, pricer) if whole_stock else {})
        for done in range(0, len(candidates), _BATCH_CARS):
            if progress:
                progress(done, len(candidates))
            parts.append(part := await changes.apply_cards(conn, pricer, candidates.slice(done, _BATCH_CARS)))
            movements = await _write_and_compare(conn, writer, part, dealers)
            await movements.record(conn)
            repriced, lost = repriced + movements.moved, lost + movements.lost
    if lost:
        await alert(
            conn,
            "payments-vanished",
            f"Cars that lost their last lease or loan payment, and now show only a cash price: {lost}. "
            "The report of a pricing resync counts them by cause.",
        )
    await dealers.mark_seen(conn)
    return Repricing(repriced, pl.concat(parts), dealers.now, pricer)


def _is_in(column: str, values: Iterable[object]) -> pl.Expr:
    return c(column).is_in(list(values)).fill_null(False)


def _cause(dealers: TermsChanges) -> pl.Expr:
    return (
        pl.when(c("card_id").ne_missing(c("old_card_id")) | c("old_pending"))
        .then(pl.lit("rates"))
        .when(_is_in("dealer_id", dealers.changed_dealers))
        .then(pl.lit("dealer"))
        .otherwise(pl.lit("calendar"))
    )


def _swaps(cars: pl.DataFrame, pricer: Pricer) -> dict[int, int]:
    """Find the cards whose cars all move to one other card, which a single UPDATE can do."""
    moves = cars.group_by("old_card_id", "card_id").agg(
        flagged=pl.any_horizontal("pending", "old_pending", "stale", "old_stale").any()
    )
    pairs = moves.filter(c("old_card_id").is_unique(), ~c("flagged"), c("card_id") != c("old_card_id"))
    return {old: new for old, new, _ in pairs.iter_rows() if new not in pricer.with_formulas}


@dataclass
class _Writer:
    conn: Connection
    swaps: dict[int, int]
    has_begun: bool = False

    async def write(self, cars: pl.DataFrame) -> None:
        if not self.has_begun:
            await self.conn.execute(f"{sql.RAISE_WORK_MEM}; {sql.STAGE_PRICES}")
            # First, or it would also take the cars that have just been given one of the old cards.
            await self.conn.execute(sql.SWAP_CARDS, list(self.swaps), list(self.swaps.values()))
            self.has_begun = True
        others = cars.filter(_DIFFERS & ~_is_in("old_card_id", self.swaps)).select(
            "vin", "card_id", "pending", "stale", to_array_text(c("formula_results")).alias("formula_results")
        )
        if len(others):
            await copy_frame(self.conn, "new_prices", others)
            await self.conn.execute(sql.WRITE_PRICES)


async def _write_and_compare(
    conn: Connection, writer: _Writer, cars: pl.DataFrame, dealers: TermsChanges
) -> Movements:
    """PostgreSQL writes the cars on one core, while their payments are compared on another."""
    offers = await changes.offers_of(conn, cars)

    def compare() -> Movements:
        compared = changes.compare(frames.as_before(cars), dealers.before, cars, dealers.now, offers)
        return Movements.of(compared, _cause(dealers))

    comparing = asyncio.get_running_loop().run_in_executor(None, compare)
    await writer.write(cars)
    return await comparing
