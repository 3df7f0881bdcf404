"""Rate cards: the sheets that apply to one class of car, and the offers that follow from them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from forecourt.pricing.formulas import PLACES, Target, fields_of
from forecourt.pricing.models import PRODUCTS, LeaseRate, LoanRate, Product, Rebate, Residual, Sheet
from forecourt.values import PERCENT_PLACES, Markup, Model, to_cents, to_units

DEFAULT_ANNUAL_MILES = 12_000
MONEY_FACTOR_PLACES = PLACES["moneyFactor"]
RATE_PLACES: dict[Product, int] = {"lease": MONEY_FACTOR_PLACES, "loan": PLACES["apr"], "cash": 0}
EXCESS_MILE_PLACES = 4
_UNCAPPED = 10**12
_NO_CAPS = Markup()
_USUAL_ANNUAL_MILES = (10_000, DEFAULT_ANNUAL_MILES, 15_000)
_DAY = timedelta(days=1)
_TARGETS: dict[Product, tuple[Target, ...]] = {
    "lease": ("residualValue", "moneyFactor"),
    "loan": ("apr",),
    "cash": (),
}


class Choice(NamedTuple):
    """What a shopper picks. Offers for the same choice compete on the payment."""

    product: Product
    term: int | None = None
    credit_tier: int | None = None
    annual_miles: int | None = None

    @property
    def code(self) -> int:
        """The choice as one number."""
        terms = ((self.annual_miles or 0) * 128 + (self.credit_tier or 0)) * 128 + (self.term or 0)
        return terms * 4 + PRODUCTS.index(self.product)

    @classmethod
    def of(cls, code: int) -> Self:
        """Decode a lease or a loan."""
        return cls(PRODUCTS[code % 4], code >> 2 & 127, code >> 9 & 127, code >> 16 or None)


class OfferFigures(Struct, frozen=True):
    """An offer in whole numbers, for the deal engine. Each is one number, or a column of them."""

    term: Any = 1
    rate: Any = 0
    """The money factor or the APR, in `RATE_PLACES`."""
    max_markup: Any = _UNCAPPED
    max_loan_to_value: Any = 0
    """0 is no limit."""
    residual_percent: Any = 0
    rebates: Any = 0
    acquisition_fee: Any = 0
    security_deposit: Any = 0
    disposition_fee: Any = 0
    excess_mile_rate: Any = 0
    residual_slot: Any = 0
    """Where a formula replaces the figure: the place of its result among the car's, counted from 1."""
    rate_slot: Any = 0


class BoundFormula(NamedTuple):
    """A formula with an offer's figures put in, which leaves only the car's. Many offers share one."""

    target: Target
    formula: str
    inputs: tuple[tuple[str, Decimal | int | str | None], ...]


class Offer(Struct, frozen=True, dict=True):
    """One way to pay, from one sheet, on the dates when that sheet is its lender's."""

    product: Product
    sheet: Sheet
    valid_from: date
    valid_to: date
    rate: LeaseRate | LoanRate | None = None
    residual: Residual | None = None

    @property
    def choice(self) -> Choice:
        if not self.rate:
            return Choice(self.product)
        miles = self.residual.annual_miles if self.residual else None
        return Choice(self.product, self.rate.term, self.rate.credit_tier, miles)

    @property
    def listed_rate(self) -> Decimal | None:
        """The money factor or the APR in the sheet's table."""
        if isinstance(self.rate, LeaseRate):
            return self.rate.money_factor
        return self.rate.apr if self.rate else None

    def is_from(self, lender: str | None) -> bool:
        """Check the offer's lender. None stands for any."""
        return lender is None or lender.casefold() == self.sheet.lender

    @property
    def fields(self) -> dict[str, Decimal | int | str | None]:
        """Its figures from the tables, under the names that formulas use."""
        return {
            "term": self.choice.term,
            "creditTier": self.choice.credit_tier,
            "annualMiles": self.choice.annual_miles,
            "residualPercent": self.residual.percent if self.residual else None,
            "moneyFactor": self.rate.money_factor if isinstance(self.rate, LeaseRate) else None,
            "apr": self.rate.apr if isinstance(self.rate, LoanRate) else None,
            "acquisitionFee": self.sheet.acquisition_fee,
            "lenderCode": self.sheet.lender_code,
        }

    @cached_property
    def formulas(self) -> list[BoundFormula]:
        found = []
        for target, formula in self.sheet.formulas.by_target().items():
            if target in _TARGETS[self.product]:
                # Stored cars keep an APR's result once for each term, whether or not the formula reads it.
                read = fields_of(target, formula) | ({"term"} if target == "apr" else set())
                found.append(
                    BoundFormula(target, formula, tuple(f for f in self.fields.items() if f[0] in read))
                )
        return found

    def rebates(self, named: Collection[str] = ()) -> list[Rebate]:
        """The rebates that apply. Of those that share a group, the largest does."""
        if self.rate and not self.rate.with_rebates:
            return []
        best: dict[tuple[str | None, str | None], Rebate] = {}
        for rebate in self.sheet.rebates:
            if rebate.applies_to(self.product, self.choice.term) and (
                not rebate.conditional or rebate.id in named
            ):
                group = (rebate.group, None if rebate.group else rebate.id)
                if group not in best or rebate.amount > best[group].amount:
                    best[group] = rebate
        return list(best.values())


class Card(Model):
    sheets: list[Sheet]
    merged: bool = False
    """True if precedence is already settled, and each sheet is in force on exactly its own dates."""

    @cached_property
    def id(self) -> int:
        return int.from_bytes(self.fingerprint()[:8], signed=True)

    def offers(self) -> Iterator[Offer]:
        """Yield past, present and future offers, so that sheets start and expire with nothing being rewritten."""
        return (offer for window in self.windows for offer in _offers_of(*window))

    def offers_on(self, day: date) -> dict[Choice, list[Offer]]:
        offers = defaultdict(list)
        for offer in self._cached_offers:
            if offer.valid_from <= day <= offer.valid_to:
                offers[offer.choice].append(offer)
        return dict(offers)

    def figures(self, offer: Offer, named_rebates: Collection[str] = ()) -> OfferFigures:
        sheet, rebates = offer.sheet, sum(to_cents(rebate.amount) for rebate in offer.rebates(named_rebates))
        if not offer.rate:
            return OfferFigures(rebates=rebates)
        is_lease, caps = offer.product == "lease", sheet.max_markup or _NO_CAPS
        places, cap = RATE_PLACES[offer.product], caps.money_factor if is_lease else caps.apr
        slots = {each.target: self.slots[each] + 1 for each in offer.formulas} if self.slots else {}
        figures = OfferFigures(
            term=offer.rate.term,
            rate=to_units(offer.listed_rate, places),
            max_markup=_UNCAPPED if cap is None else to_units(cap, places),
            rebates=rebates,
            rate_slot=slots.get("moneyFactor" if is_lease else "apr", 0),
        )
        if not offer.residual:
            return replace(figures, max_loan_to_value=to_units(sheet.max_loan_to_value, PERCENT_PLACES))
        return replace(
            figures,
            residual_percent=to_units(offer.residual.percent, PERCENT_PLACES),
            acquisition_fee=to_cents(sheet.acquisition_fee),
            security_deposit=to_cents(sheet.security_deposit),
            disposition_fee=to_cents(sheet.disposition_fee),
            excess_mile_rate=to_units(sheet.excess_mile_rate, EXCESS_MILE_PLACES),
            residual_slot=slots.get("residualValue", 0),
        )

    @cached_property
    def _cached_offers(self) -> list[Offer]:
        """The offers, cached only for cards that are quoted: a resync holds too many cards for that."""
        return list(self.offers())

    def is_renewed(self, lender: str, last_day: date) -> bool:
        """Whether another of the lender's sheets takes over the day after."""
        return any(
            sheet.lender == lender.casefold() and start == last_day + _DAY for sheet, start, _ in self.windows
        )

    @cached_property
    def slots(self) -> dict[BoundFormula, int]:
        """Where each result lies in the array that a car keeps, counted from 0."""
        offers = self.offers() if any(sheet.formulas.by_target() for sheet in self.sheets) else []
        distinct = dict.fromkeys(formula for offer in offers for formula in offer.formulas)
        return {formula: slot for slot, formula in enumerate(distinct)}

    def results(self, offer: Offer, formula_results: Sequence[int | None]) -> dict[Target, Decimal | None]:
        """Pick the results of the offer's formulas out of those that a car keeps."""
        found = {formula.target: formula_results[self.slots[formula]] for formula in offer.formulas}
        return {
            target: None if value is None else Decimal(value).scaleb(-PLACES[target])
            for target, value in found.items()
        }

    @cached_property
    def windows(self) -> list[tuple[Sheet, date, date]]:
        """When each sheet is in force. Of one lender's the narrowest wins, then the one that started last."""
        if self.merged:
            return [(sheet, sheet.valid_from, sheet.valid_to) for sheet in self.sheets]
        windows: list[tuple[Sheet, date, date]] = []
        for lender in sorted({sheet.lender for sheet in self.sheets}):
            sheets = [sheet for sheet in self.sheets if sheet.lender == lender]
            edges = {s.valid_from for s in sheets} | {s.valid_to + _DAY for s in sheets}
            for start, end in pairwise(sorted(edges)):
                if valid := [sheet for sheet in sheets if sheet.valid_from <= start <= sheet.valid_to]:
                    best = max(valid, key=lambda s: s.rank)
                    since = windows.pop()[1] if windows and windows[-1][0] is best else start
                    windows.append((best, since, end - _DAY))
        return windows


def _offers_of(sheet: Sheet, start: date, end: date) -> Iterator[Offer]:
    yield Offer("cash", sheet, start, end)
    for loan_rate in sheet.loan_rates:
        yield Offer("loan", sheet, start, end, loan_rate)
    residuals = {term: _residuals(sheet, term) for term in {rate.term for rate in sheet.lease_rates}}
    for rate in sheet.lease_rates:
        for residual in residuals[rate.term]:
            yield Offer("lease", sheet, start, end, rate, residual)


def _residuals(sheet: Sheet, term: int) -> list[Residual]:
    listed = [residual for residual in sheet.residuals if residual.term == term]
    if listed or sheet.formulas.need("residualPercent", "residualValue"):
        return listed
    by_miles = "annualMiles" in fields_of("residualValue", sheet.formulas.by_target()["residualValue"])
    allowances = _USUAL_ANNUAL_MILES if by_miles else (DEFAULT_ANNUAL_MILES,)
    return [Residual(term=term, annual_miles=miles) for miles in allowances]
