"""Assigns cards and detects payments that moved, for both imports and repricing."""

import asyncio
from collections.abc import Mapping
from datetime import date

import polars as pl

from forecourt.db import Connection
from forecourt.deals import CAR_COLUMNS, DealerTerms, bulk
from forecourt.pricing import Pricer, card_store, evaluate_formulas
from forecourt.tabular import thread_pool

_Terms = Mapping[str, DealerTerms]

c = pl.col


async def match(conn: Connection, pricer: Pricer, cars: pl.DataFrame, may_keep: pl.Expr) -> pl.DataFrame:
    """Add `card_id`, `cause`, `pending` and `stale`.

    A car keeps its old card, marked stale, until its API answers. One that may not keep it is pending.
    """
    unanswered = c("cause").eq_missing("pending")
    keeps = unanswered & may_keep.fill_null(False)
    return (await pricer.find_cards(conn, cars)).with_columns(
        card_id=pl.when(keeps).then("old_card_id").otherwise("card_id"),
        pending=unanswered & ~keeps,
        stale=c("stale") | keeps,
    )


async def apply_cards(conn: Connection, pricer: Pricer, cars: pl.DataFrame) -> pl.DataFrame:
    """Store the matched cards that are new, and add `formula_results`."""
    ids = cars["card_id"].drop_nulls().unique().to_list()
    await card_store.save(conn, pricer.cards(await card_store.missing_ids(conn, ids)))
    cards = await card_store.load_lazily(conn, await card_store.with_formulas(conn, ids))
    return await asyncio.to_thread(evaluate_formulas, cars, cards)


async def offers_of(conn: Connection, cars: pl.DataFrame) -> pl.DataFrame:
    """Load the offers of the cars' old cards and of their new ones."""
    return await card_store.load_offers(
        conn, pl.concat([cars["old_card_id"], cars["card_id"]]).drop_nulls().unique()
    )


def compare(
    before: pl.DataFrame, old_terms: _Terms, after: pl.DataFrame, terms: _Terms, offers: pl.DataFrame
) -> pl.DataFrame:
    """Return `after`, with its lowest payments, `moved` and `lost`. `before` is the same cars in the same order."""
    was, now = before.select(CAR_COLUMNS), after.select(CAR_COLUMNS)
    old, new = bulk.lowest(was, old_terms, offers), bulk.lowest(now, terms, offers)
    had, has = _has_payments(old), _has_payments(new)
    moved = was["price_cents"].ne_missing(now["price_cents"])
    for name in new.columns:
        moved |= old[name].ne_missing(new[name])
    # That shows most cars to have moved. Only the rest have all their payments computed.
    # A digest has the cash price only if the car has a card, so getting or losing an idle one would look like a move.
    is_idle = ~has & _only_card_has_no_cash_rebate(was["card_id"], now["card_id"], terms, offers)
    unknown = (~moved & ~is_idle).arg_true()
    with thread_pool() as threads:
        old_digests = threads.submit(bulk.digests, was[unknown], old_terms, offers)
        moved = moved.scatter(unknown, bulk.digests(now[unknown], terms, offers) != old_digests.result())
    return after.with_columns(
        *new, moved=~c("pending") & (c("old_pending").fill_null(True) | moved), lost=had & ~has
    )


def _only_card_has_no_cash_rebate(
    old: pl.Series, new: pl.Series, terms: _Terms, offers: pl.DataFrame
) -> pl.Series:
    """Find the cars that have a card on one side only, with no cash rebate that has started."""
    today = max((each.day for each in terms.values()), default=date.max)
    rebated = offers.filter(c("product") == "cash", c("rebates") > 0, c("valid_from") <= today)["card_id"]
    return (old.is_null() != new.is_null()) & ~old.fill_null(new).is_in(rebated.implode()).fill_null(False)


def _has_payments(lowest: pl.DataFrame) -> pl.Series:
    return lowest["lease_cents"].is_not_null() | lowest["loan_cents"].is_not_null()
