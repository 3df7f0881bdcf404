"""Measures how new rate cards would move payments, and decides whether that needs confirming."""

from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forecourt.deals import NO_PAYMENT, DealerTerms, bulk
from forecourt.inventory.repricing import frames
from forecourt.inventory.repricing.models import Bar, LostOffers, Move, Preview
from forecourt.pricing import PRODUCTS, Choice, Pricer, card_store, evaluate_formulas
from forecourt.tabular import thread_pool
from forecourt.values import CENT

_EDGES = (-100, -50, -25, -10, -5, 0, 5, 10, 25, 50, 100)
_MAX_MOVES = 10
_MAX_CARS_LISTED = 100
_MIN_ABSURD_CENTS = 10_000

c = pl.col


def compare(
    cars: pl.DataFrame, terms: Mapping[str, DealerTerms], pricer: Pricer, old_offers: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each car with a payment that differs between its old card and its new one."""
    cards = dict(zip(ids := cars["card_id"].drop_nulls().unique(), pricer.cards(ids), strict=True))
    new_offers = card_store.offers_frame(cards)
    title = pl.concat_str("year", "make", "model", "trim", separator=" ", ignore_nulls=True)

    def compare_part(part: pl.DataFrame) -> pl.DataFrame:
        old = old_offers.filter(c("card_id").is_in(part["old_card_id"].implode()))
        new = new_offers.filter(c("card_id").is_in(part["card_id"].implode()))
        choices = bulk.choices_of(pl.concat([old, new]))
        before = bulk.payments(frames.as_before(part), terms, old, choices)
        changes = _by_car(choices, before, bulk.payments(part, terms, new, choices))
        return changes.hstack(part.select("vin", title=title)).filter("differs")

    # In this order, each part has few cards.
    in_order = evaluate_formulas(cars, cards.values()).sort("old_card_id", "card_id")
    with thread_pool() as threads:
        return pl.concat(
            threads.map(compare_part, bulk.slices(in_order, pl.concat([old_offers, new_offers])))
        )


def _by_car(choices: NDArray[np.int64], before: NDArray[np.int64], after: NDArray[np.int64]) -> pl.DataFrame:
    """Count each car's gains and losses, and find its largest move. The payments are by choice and car."""
    is_lease, is_loan = (choices % 4 == PRODUCTS.index(product) for product in PRODUCTS[:2])
    is_monthly, had, has = is_lease | is_loan, before != NO_PAYMENT, after != NO_PAYMENT
    sizes, lost = np.abs(after - before) * (had & has & is_monthly[:, np.newaxis]), had & ~has
    # A slipped decimal point in a rate or a residual does this, and a month's ordinary changes do not.
    is_absurd = (sizes >= _MIN_ABSURD_CENTS) & (2 * sizes > np.minimum(before, after))
    largest = sizes.argmax(axis=0), np.arange(sizes.shape[1])
    return pl.DataFrame(
        {
            "differs": (before != after).any(axis=0),
            "absurd": is_absurd.any(axis=0),
            "had_payments": had[is_monthly].any(axis=0),
            "gained": (has & ~had)[is_monthly].any(axis=0),
            "leases": lost[is_lease].sum(axis=0),
            "loans": lost[is_loan].sum(axis=0),
            "leases_left": has[is_lease].sum(axis=0),
            "loans_left": has[is_loan].sum(axis=0),
            "size": sizes[largest],
            "choice": choices[largest[0]],
            "before": before[largest],
            "after": after[largest],
        }
    ).with_columns(change=pl.when(c("size") > 0).then(c("after") - c("before")))


def summarize(
    changes: pl.DataFrame, programs: list[str], on: date | None, vehicles: int, warnings: list[str]
) -> Preview:
    moved = changes.drop_nulls("change").sort("size", "vin", descending=[True, False])
    losing = changes.filter(c("leases") + c("loans") > 0).with_columns(
        left=c("leases_left") + c("loans_left")
    )
    cents = moved["change"].sort()

    def bar(low: int | None, high: int | None) -> Bar:
        start = 0 if low is None else cents.search_sorted(low * 100, side="left")
        end = len(cents) if high is None else cents.search_sorted(high * 100, side="left")
        return Bar(
            low=None if low is None else Decimal(low),
            high=None if high is None else Decimal(high),
            cars=end - start,
        )

    return Preview(
        programs=programs,
        on=on,
        vehicles=vehicles,
        repriced=len(changes),
        up=int((cents > 0).sum()),
        down=int((cents < 0).sum()),
        gaining_offers=int(changes["gained"].sum()),
        losing_offers=len(losing),
        median_change=cents[len(cents) // 2] * CENT if len(cents) else None,
        histogram=[bar(low, high) for low, high in pairwise([None, *_EDGES, None])],
        largest_moves=[
            Move.model_validate(
                {"vin": row["vin"], "title": row["title"]}
                | Choice.of(row["choice"])._asdict()
                | {name: row[name] * CENT for name in ("before", "after", "change")}
            )
            for row in moved.head(_MAX_MOVES).iter_rows(named=True)
        ],
        cars_losing_offers=[
            LostOffers(**row)
            for row in losing.sort("left", "vin")
            .head(_MAX_CARS_LISTED)
            .select(*LostOffers.model_fields)
            .to_dicts()
        ],
        warnings=warnings,
        needs_confirmation=[f"{each}, from {on}" if on else each for each in _alarms(changes, moved)],
    )


def _alarms(changes: pl.DataFrame, moved: pl.DataFrame) -> Iterator[str]:
    priced = changes.filter("had_payments")
    stripped = priced.filter(
        pl.any_horizontal((c(name) > 0) & (c(f"{name}_left") == 0) for name in ("leases", "loans"))
    )
    if 2 * len(stripped) > len(priced):
        yield f"Cars that would lose every lease or every loan: {len(stripped):,} of the {len(priced):,} affected"
    if len(absurd := moved.filter("absurd")):
        worst = absurd.row(0, named=True)
        yield (
            f"Cars with a payment that would rise by over half or fall by over a third: {len(absurd):,}, such as "
            f"{worst['vin']} ({worst['before'] * CENT} to {worst['after'] * CENT})"
        )
