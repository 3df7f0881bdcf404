"""Runs the engine on columns of cars, against all their offers at once.

Results have three axes: the shopper's choice, the rival offer for that choice, and the car.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from forecourt.deals import engine
from forecourt.deals.arithmetic import NO_LIMIT, Int
from forecourt.deals.figures import (
    CarFigures,
    Deal,
    DealerFigures,
    DealerTerms,
    ShopperFigures,
    TaxFigures,
    stack,
    take,
)
from forecourt.pricing import Choice, OfferFigures, Product

Rows: TypeAlias = NDArray[np.intp] | slice
CAR_COLUMNS = ["dealer_id", "condition", "price_cents", "msrp_cents", "card_id", "formula_results"]
NO_PAYMENT = NO_LIMIT
"""Stands for the payment where there is no deal, and is above any other."""

_PAYMENTS_AT_A_TIME = 40_000  # Their intermediate values stay in the processor's cache.
_NOTHING_DOWN = ShopperFigures()

c = pl.col


class Cars:
    """Cars with their dealers. `frame` has `CAR_COLUMNS`, and at least one row."""

    def __init__(self, frame: pl.DataFrame, terms: Mapping[str, DealerTerms]) -> None:
        self.dealer_ids: list[str] = frame["dealer_id"].unique().sort().to_list()
        self._terms = [terms[dealer_id] for dealer_id in self.dealer_ids]
        self.dealers: DealerFigures = stack([each.figures for each in self._terms])
        self.dealer = _numbers(frame["dealer_id"].cast(pl.Enum(self.dealer_ids)).to_physical())
        """Each car's place among `dealer_ids`."""
        self.figures = CarFigures(
            _numbers(frame["price_cents"]),
            _numbers(frame["msrp_cents"]),
            (frame["condition"] == "new").to_numpy(),
        )
        lengths = _numbers(frame["formula_results"].list.len())
        self._before_results = lengths.cumsum() - lengths - 1 if lengths.any() else 0
        self._results = np.append(frame["formula_results"].filter(lengths > 0).explode().fill_null(-1), -1)
        self._card_ids = frame["card_id"]

    def __len__(self) -> int:
        return len(self.dealer)

    @cached_property
    def groups(self) -> tuple[pl.DataFrame, NDArray[np.int32]]:
        """Cars with one card, day and markup have the same offers. Returns those groups, and each car's."""
        dealers = pl.DataFrame(
            [(each.day, each.figures.money_factor_markup, each.figures.apr_markup) for each in self._terms],
            schema={"day": pl.Date, "lease": pl.Int64, "loan": pl.Int64},
            orient="row",
        )
        cars = dealers[self.dealer].with_columns(self._card_ids)
        groups = cars.unique().with_columns(group=pl.int_range(pl.len(), dtype=pl.Int32))
        found = cars.join(groups, on=cars.columns, how="left", nulls_equal=True, maintain_order="left")
        return groups, found["group"].to_numpy()

    def own_tax(self, product: Product) -> TaxFigures:
        """By dealer, for a shopper who names no ZIP code."""
        return stack([each.tax(product) for each in self._terms])  # type: ignore[no-any-return]

    def formula_results(self, rows: Rows, slots: Int) -> Int:
        return self._results[take(self._before_results, rows) + slots]


class Offers:
    """The offers of one product that are in force for these cars.

    `offers` is from `card_store`, and holds the cash offers too: listed prices may be net of their rebates.
    """

    def __init__(self, cars: Cars, offers: pl.DataFrame, product: Product) -> None:
        self.cars, self.product = cars, product
        groups, self._group = cars.groups
        in_force = groups.join(offers.filter(c("product").is_in([product, "cash"])), on="card_id").filter(
            c("day").is_between("valid_from", "valid_to")
        )
        cash = in_force.filter(product="cash").group_by("group").agg(c("rebates").max())
        cash_rebates = np.zeros(len(groups), np.int64)
        cash_rebates[_numbers(cash["group"])] = _numbers(cash["rebates"])
        self._cash_rebates = _collapsed(cash_rebates)

        rows = in_force.filter(product=product).sort("group", "choice", "position")
        group, choice = _numbers(rows["group"]), _numbers(rows["choice"])
        # The first rival of a cash purchase is the one with no sheet.
        place = _places(group, choice, first_rival=int(product == "cash"))
        self._present = np.zeros([axis.max(initial=0) + 1 for axis in place] + [len(groups)], bool)
        self._place = (*place, group)
        self._present[self._place] = True

        self._choices = self._table(choice, 0).max(axis=1)
        self._lenders = rows["lender_code"].unique().sort().to_list()
        lenders = _numbers(rows["lender_code"].cast(pl.Enum(self._lenders)).to_physical())
        self._lender = self._table(lenders, -1)
        if product == "cash":
            self._present[:, 0], self._choices[:] = True, Choice("cash").code
        blank = OfferFigures()
        self._offer = OfferFigures(
            *(self._figure(_numbers(rows[name]), getattr(blank, name)) for name in blank.__struct_fields__)
        )
        markup = 0 if product == "cash" else _collapsed(_numbers(groups[product]))
        self._rate = engine.rate_of(product, self._offer, self._offer.rate, markup)

    @property
    def rivals(self) -> int:
        """The most offers that any car has for one choice."""
        return self._present.shape[1]  # type: ignore[no-any-return]

    def deal(self, rows: Rows, tax: TaxFigures, shopper: ShopperFigures = _NOTHING_DOWN) -> Deal:
        """`tax` is by dealer."""
        cars, dealer = self.cars, self.cars.dealer[rows]
        listed = take(cars.figures, rows)
        car = CarFigures(
            listed.price, listed.msrp, listed.is_new, take(self._cash_rebates, self._group[rows])
        )
        return Deal(car, take(cars.dealers, dealer), take(tax, dealer), shopper)

    def work_out(
        self, rows: Rows, tax: TaxFigures, shopper: ShopperFigures = _NOTHING_DOWN
    ) -> engine.Worksheet:
        deal, group = self.deal(rows, tax, shopper), self._group[rows].astype(np.intp)
        financing = engine.finance(
            self.product,
            deal,
            take(self._offer, group),
            take(self._rate, group),
            lambda slots: self.cars.formula_results(rows, slots),
        )
        financing = replace(financing, is_offered=financing.is_offered & take(self._present, group))
        return engine.work_out(self.product, deal, financing)

    def payments(
        self, rows: Rows, tax: TaxFigures, shopper: ShopperFigures = _NOTHING_DOWN
    ) -> NDArray[np.int64]:
        """The lowest payment by choice and car. For cash it is the sum that is due."""
        lowest = []
        for part in self.in_parts(rows):
            sheet = self.work_out(part, tax, shopper)
            amount = sheet.due_at_signing if self.product == "cash" else sheet.monthly_payment
            lowest.append(np.where(sheet.is_valid, amount, NO_PAYMENT).min(axis=1))
        return np.concatenate(lowest, axis=-1)

    def in_parts(self, rows: Rows) -> Iterator[Rows]:
        size = max(_PAYMENTS_AT_A_TIME // self._present[..., 0].size, 1)
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self.cars))
            return (slice(at, min(at + size, stop)) for at in range(start, stop, size))
        return (rows[at : at + size] for at in range(0, max(len(rows), 1), size))

    def rows_with_offers(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.take(self._present.any(axis=(0, 1)), self._group))

    def choices(self, rows: Rows) -> NDArray[np.int64]:
        """The `Choice.code` of each of `payments`."""
        return take(self._choices, self._group[rows])  # type: ignore[no-any-return]

    def lenders(self, rows: Rows, rivals: list[int]) -> list[str | None]:
        """The lender of one rival of each car's first choice."""
        codes = self._lender[0, rivals, self._group[rows]].tolist()
        return [self._lenders[code] if code >= 0 else None for code in codes]

    def _table(self, values: NDArray[np.int64], blank: int) -> NDArray[np.int64]:
        table = np.full(self._present.shape, blank, np.int64)
        table[self._place] = values
        return table

    def _figure(self, values: NDArray[np.int64], blank: int) -> Int:
        """Lay a figure out as small as it can be, since the engine then does that much less work."""
        if self.product != "cash" and len(values) and values.min() == values.max():
            return int(values[0])
        table = self._table(values, blank)
        return _collapsed(table[:1] if ((table == table[:1]) | ~self._present).all() else table)


def _places(group: NDArray[np.int64], choice: NDArray[np.int64], first_rival: int) -> tuple[Any, Any]:
    """Number each group's choices from 0, and each choice's offers. The rows are sorted by both."""
    row = np.arange(len(group))
    starts_group = np.diff(group, prepend=-1) != 0
    starts_choice = starts_group | (np.diff(choice, prepend=-1) != 0)
    choices_so_far = starts_choice.cumsum()
    return (
        choices_so_far - np.maximum.accumulate(choices_so_far * starts_group),
        row - np.maximum.accumulate(row * starts_choice) + first_rival,
    )


def _collapsed(values: NDArray[np.int64]) -> Int:
    return int(values.flat[0]) if values.min() == values.max() else values


def _numbers(column: pl.Series) -> NDArray[np.int64]:
    return column.fill_null(0).cast(pl.Int64).to_numpy()
