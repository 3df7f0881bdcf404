"""Every payment of many cars, with nothing down, for repricing and previews.

`cars` has `CAR_COLUMNS`, `terms` has each of their dealers, and `offers` is from `card_store`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forecourt.deals.columns import CAR_COLUMNS, NO_PAYMENT, Cars, Offers
from forecourt.deals.figures import DealerTerms
from forecourt.pricing import PRODUCTS, Choice, Product

_PAYMENTS_AT_A_TIME = 1_000_000
_OFFERS_AT_A_TIME = 500_000
_ODD = np.uint64(0x9E3779B97F4A7C15)

c = pl.col


class _Payments(NamedTuple):
    """Some cars' payments of one product."""

    product: Product
    places: NDArray[np.uint32]
    """The cars' rows in `cars`."""
    cents: NDArray[np.int64]
    """By choice and car."""
    choices: Callable[[], NDArray[np.int64]]


def choices_of(offers: pl.DataFrame) -> NDArray[np.int64]:
    """List the `Choice.code`s on offer, in order. Cash always is."""
    return np.union1d(offers["choice"].unique().to_numpy(), Choice("cash").code)


def payments(
    cars: pl.DataFrame, terms: Mapping[str, DealerTerms], offers: pl.DataFrame, choices: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Return the lowest offer's cents by choice and car, or `NO_PAYMENT`. `choices` has all of `choices_of(offers)`."""
    # A card with fewer choices than another is padded with the code 0, which gets a row of its own to be dropped.
    codes = np.append(0, choices)
    found = np.full((len(codes), len(cars)), NO_PAYMENT)
    for part in _work_out(cars, terms, offers, PRODUCTS):
        found[codes.searchsorted(part.choices()), part.places] = part.cents
    return found[1:]


def lowest(cars: pl.DataFrame, terms: Mapping[str, DealerTerms], offers: pl.DataFrame) -> pl.DataFrame:
    """Return each car's lowest `lease_cents` and `loan_cents`."""
    # Of offers that differ only in their rate, as credit tiers do, the lowest rate gives the lowest payment.
    others = [name for name in offers.columns if name not in ("rate", "choice", "position", "lender_code")]
    cheapest = offers.sort("rate").unique(others, keep="first")
    found: dict[Product, NDArray[np.int64]] = {
        each: np.full(len(cars), NO_PAYMENT) for each in ("lease", "loan")
    }
    for part in _work_out(cars, terms, cheapest, found):
        found[part.product][part.places] = part.cents.min(axis=0)
    columns = {f"{product}_cents": cents for product, cents in found.items()}
    return pl.DataFrame(columns).with_columns(pl.all().replace(NO_PAYMENT, None))


def digests(cars: pl.DataFrame, terms: Mapping[str, DealerTerms], offers: pl.DataFrame) -> pl.Series:
    """Return a hash of all of each car's payments."""
    found = np.zeros(len(cars), np.uint64)
    for part in _work_out(cars, terms, offers, PRODUCTS):
        mixed = (part.choices().view(np.uint64) * _ODD + part.cents.view(np.uint64)) * _ODD
        found[part.places] += (mixed ^ (mixed >> np.uint64(29))).sum(axis=0, where=part.cents != NO_PAYMENT)
    return pl.Series(found)


def slices(cars: pl.DataFrame, offers: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut the cars into parts whose `payments` fit in little memory. There is always at least one."""
    size = max(_PAYMENTS_AT_A_TIME // max(offers["choice"].n_unique(), 1), 1)
    return (cars.slice(start, size) for start in range(0, max(len(cars), 1), size))


def _most_on_a_card(offers: pl.DataFrame) -> int:
    return offers.group_by("card_id").len().select(c("len").max().fill_null(1)).item()  # type: ignore[no-any-return]


def _work_out(
    cars: pl.DataFrame, terms: Mapping[str, DealerTerms], offers: pl.DataFrame, products: Collection[Product]
) -> Iterator[_Payments]:
    priced = cars.select(*CAR_COLUMNS, place=pl.int_range(pl.len(), dtype=pl.UInt32)).drop_nulls("card_id")
    # A table of offers has room for the largest card's under every card, so many cards go a share at a time.
    shares = offers["card_id"].n_unique() * _most_on_a_card(offers) // _OFFERS_AT_A_TIME + 1
    by_share = _by_share(offers, shares)
    for share, part in _by_share(priced, shares).items():
        if part.is_empty() or share not in by_share:
            continue
        columns, places = Cars(part, terms), part["place"].to_numpy()
        for product in products:
            table, tax = Offers(columns, by_share[share], product), columns.own_tax(product)
            for rows in table.in_parts(table.rows_with_offers()):
                yield _Payments(
                    product, places[rows], table.payments(rows, tax), partial(table.choices, rows)
                )


def _by_share(rows: pl.DataFrame, shares: int) -> dict[object, pl.DataFrame]:
    return dict(rows.group_by(c("card_id") % shares)) if shares > 1 else {0: rows}
