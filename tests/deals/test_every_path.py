"""Quotes, repricing and search all equal an independent reference, to the cent."""

import json
import random
import statistics
from dataclasses import fields
from decimal import Decimal
from fractions import Fraction

import pytest
from pydantic import TypeAdapter

from forecourt.deals import NO_PAYMENT, Circumstances, OfferedPayment, Terms, bulk
from forecourt.demo.samples import vin
from forecourt.errors import Invalid
from forecourt.inventory import listings
from forecourt.inventory.repricing import current_terms, frames, sql
from forecourt.pricing import Choice, card_store
from forecourt.search import Search, Searcher, payments
from forecourt.search.index import Index
from tests.support import odd_deals as odd
from tests.support.lot import ADMIN, Lot
from tests.support.reference_payments import Reference


class OddLot:
    def __init__(self, lot, seed):
        self.lot, self.pick = lot, (pick := random.Random(seed))
        self.reference = Reference(odd.RATES, odd.STATES)
        self.sellers = {f"d{n}": odd.any_dealer(pick) for n in range(8)}
        self.programs = {
            code: [odd.any_sheet(pick, f"L{n}", each) for n in range(1 + at % 3) for each in odd.CONDITIONS]
            for at, code in enumerate(odd.MODELS)
        }
        self.general = odd.banded_sheets(pick, "BANK")
        self.cars = {vin(n): odd.any_car(pick, list(self.sellers)) for n in range(70)}

    async def load(self):
        await self.lot.db.execute(
            "INSERT INTO tax_rates.zip_codes SELECT *, now() FROM unnest($1::text[], $2::text[], $3::numeric[])",
            *zip(*((code, odd.STATES[code], Decimal(rate)) for code, rate in odd.RATES.items()), strict=True),
        )
        for dealer_id, dealer in self.sellers.items():
            await self.lot.dealer(dealer_id, **dealer)
        # Half of the models are priced by the import, and half by a resync.
        for at, (code, sheets) in enumerate(self.programs.items()):
            self.lot.write(code, *sheets)
            if at == len(odd.MODELS) // 2:
                await self.lot.stock(*self.cars.values())
        assert not (await self.lot.resync()).problems
        await self.lot.publish({"sheets": self.general}, force=True)
        async with self.lot.db.connection() as conn:
            self.listings = await listings(conn, list(self.cars))

    def terms(self, choice, **shopper):
        return dict(zip(("product", "term", "creditTier", "annualMiles"), choice, strict=True), **shopper)

    def expected(self, car_vin, terms):
        car = self.cars[car_vin]
        offered = self.programs[car["modelCode"]] + self.general
        sheets = [each for each in offered if each["condition"] == car["condition"]]
        return self.reference.deal(sheets, car, self.sellers[car["dealerId"]], terms)

    def quote(self, car_vin, terms):
        try:
            return self.listings[car_vin].quote(Terms(**terms))
        except Invalid:
            return None


@pytest.fixture(params=range(3))
async def odd_lot(request, db, tmp_path):
    async with Lot.open(db, tmp_path) as lot:
        await (stocked := OddLot(lot, request.param)).load()
        yield stocked


def assert_groups_add_up(quote):
    groups, lines = {}, []
    for line in quote.lines:
        if line.code in ("grossCapCost", "capCostReduction", "principal", "monthlyPayment", "dueAtSigning"):
            groups[line.code] = line.amount, sum(each.amount for each in lines)
            lines = []
        else:
            lines = [] if line.code == "totalOfBasePayments" else [*lines, line]
    if quote.product == "loan":
        del groups["monthlyPayment"]
    assert all(total == parts for total, parts in groups.values()), quote.lines
    assert groups["dueAtSigning"][0] == quote.due_at_signing


async def test_quotes(odd_lot):
    pick = odd_lot.pick
    for choice in odd.CHOICES:
        for car_vin in odd_lot.cars:
            add_ons = pick.sample(["accessory", "serviceContract", "gap", "other"], pick.randrange(3))
            terms = odd_lot.terms(choice, **odd.any_shopper(pick), addOns=add_ons)
            quote = odd_lot.quote(car_vin, terms)
            found = quote and tuple(
                map(Fraction, (quote.monthly_payment, quote.due_at_signing, quote.tax.up_front))
            )
            assert found == odd_lot.expected(car_vin, terms), (odd_lot.cars[car_vin], terms)
            if quote:
                assert_groups_add_up(quote)
    assert all(odd_lot.reference.ties.values()), "The cases must include half-cent ties of every kind"


async def test_a_grid_shows_each_choices_quote(odd_lot):
    shown, as_json = 0, TypeAdapter(OfferedPayment).dump_json
    for car_vin, listing in odd_lot.listings.items():
        shopper = odd.any_shopper(odd_lot.pick)
        grid = {
            (each.product, each.term, each.credit_tier, each.annual_miles): each
            for each in listing.grid(Circumstances(**shopper))
        }
        quotes = {choice: odd_lot.quote(car_vin, odd_lot.terms(choice, **shopper)) for choice in odd.CHOICES}
        for choice, quote in quotes.items():
            expected = quote and quote.model_dump_json(include={each.name for each in fields(OfferedPayment)})
            assert (choice in grid and json.loads(as_json(grid[choice]))) == (
                bool(quote) and json.loads(expected)
            )
        shown += len(grid)
    assert shown > 200


async def test_repricing(odd_lot):
    async with odd_lot.lot.db.connection() as conn:
        cars = frames.as_before(await frames.read_cars(conn, sql.CARS))
        offers = await card_store.load_offers(conn, cars["card_id"].unique())
        paid = bulk.payments(cars, await current_terms(conn), offers, codes := bulk.choices_of(offers))
    found = {
        (car_vin, code): Fraction(cents, 100)
        for code, row in zip(codes, paid.tolist(), strict=True)
        for car_vin, cents in zip(cars["vin"], row, strict=True)
        if cents != NO_PAYMENT
    }
    for choice in odd.CHOICES:
        for car_vin in odd_lot.cars:
            expected = odd_lot.expected(car_vin, odd_lot.terms(choice, cashDown="0"))
            assert found.get((car_vin, Choice(*choice).code)) == (expected and expected[0])


@pytest.mark.parametrize("few_cars", [0, 500], ids=["by bounds", "exactly"])
async def test_search(odd_lot, monkeypatch, few_cars):
    monkeypatch.setattr(payments, "_FEW_CARS", few_cars)
    searcher, pick = Searcher(odd_lot.lot.db, odd_lot.lot.settings), odd_lot.pick

    async def every_page(terms, **query):
        trade_in = {f"tradeIn{name.title()}": value for name, value in terms.get("tradeIn", {}).items()}
        query |= {name: value for name, value in terms.items() if name != "tradeIn"} | trade_in
        items, cursor = [], None
        while True:
            page = await searcher.search(ADMIN, Search(**query, limit=20, cursor=cursor))
            items, cursor = items + page.items, page.next
            if not cursor:
                assert len(items) == page.total
                return items

    for choice in odd.CHOICES * 3:
        terms = odd_lot.terms(choice, **odd.any_shopper(pick))
        deals = {car_vin: odd_lot.expected(car_vin, terms) for car_vin in odd_lot.cars}
        sign = pick.choice([1, -1])
        expected = sorted(
            deals, key=lambda each: (not deals[each], deals[each] and sign * deals[each][0], each)
        )
        items = await every_page(
            terms, sort="monthlyPayment" if sign > 0 else "-monthlyPayment", withoutPayment=True
        )
        assert [item.vin for item in items] == expected, terms
        for item in items:
            quote = odd_lot.quote(item.vin, terms)
            for name in ("monthly_payment", "due_at_signing", "total_due_at_signing", "disclosure"):
                assert getattr(item, name) == (quote and getattr(quote, name)), (item.vin, terms)
        assert {item.vin for item in await every_page(terms)} == {each for each in deals if deals[each]}
        if priced := [item for item in items if item.monthly_payment]:
            # Budgets that end on a payment, or a cent short of one.
            least, most = sorted(pick.choice(priced).monthly_payment for _ in range(2))
            most -= pick.choice([0, Decimal("0.01")])
            within = await every_page(terms, minMonthly=least, maxMonthly=most)
            assert [item.vin for item in within] == sorted(
                c.vin for c in priced if least <= c.monthly_payment <= most
            )
            dealer_id = pick.choice(priced).dealer_id
            own = await every_page(terms, dealerId=[dealer_id], maxMonthly=most, sort="monthlyPayment")
            assert {item.vin for item in own} == {
                c.vin for c in priced if c.dealer_id == dealer_id and c.monthly_payment <= most
            }


async def test_bounds_hold_every_payment_and_settle_most(odd_lot, monkeypatch):
    monkeypatch.setattr(payments, "_FEW_CARS", 0)
    await (stock := Index(odd_lot.lot.db)).refresh([Choice(*choice) for choice in odd.CHOICES])
    widths = []
    for choice in odd.CHOICES * 30:
        terms = Terms(**odd_lot.terms(choice, **odd.any_shopper(odd_lot.pick) | {"rollIn": False}))
        priced = stock.payments(stock.parts[0], terms)
        (low, high), exact = priced.bounds(slice(None)), priced.exact(slice(None))
        has_deal = exact != NO_PAYMENT
        assert ((low <= exact) & (exact <= high))[has_deal].all(), terms
        assert (high > NO_PAYMENT / 2)[~has_deal].all(), terms
        widths += (high - low)[has_deal].tolist() if terms.term > 2 else []
    assert statistics.median(widths) < 100


async def test_a_cash_search_shows_each_cars_quote(odd_lot):
    shopper = {"product": "cash", "postalCode": "73301"}
    page = await Searcher(odd_lot.lot.db, odd_lot.lot.settings).search(ADMIN, Search(**shopper, limit=100))
    quotes = [odd_lot.quote(item.vin, shopper) for item in page.items]
    assert [(item.due_at_signing, item.disclosure) for item in page.items] == [
        (quote.due_at_signing, quote.disclosure) if quote else (None, None) for quote in quotes
    ]
    assert sum(map(bool, quotes)) > 50
    for quote in filter(None, quotes):
        assert_groups_add_up(quote)
