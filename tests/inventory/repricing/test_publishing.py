import json
from datetime import date

import pytest

from forecourt.demo import stock
from forecourt.demo.samples import vin
from forecourt.errors import Conflict, Invalid
from forecourt.inventory.explanations import explain
from forecourt.inventory.repricing import publishing
from forecourt.inventory.repricing.preview import preview
from forecourt.pricing import Pricer
from tests.support.lot import ADMIN, LEASE, LOAN, day, drafts, feed, program, sheet

USUAL, HIGHER, LOWER = "232.78", "265.89", "191.39"


def loans(apr, lender="BANK", **changes):
    """At 0% the usual car's loan is 333.33, at 3.5% it is 363.83, and at 6% it is 386.66."""
    rates = [{"term": 60, "creditTier": 1, "apr": apr}]
    return {"lenderCode": lender, "condition": "used", "loanRates": rates, **changes}


def used(mileage, **changes):
    return {"condition": "used", "modelCode": "", "year": 2022, "mileage": mileage, **changes}


async def end(lot, report, ending):
    return await publishing.end(lot.db, lot.settings.pricing, report.publication.id, ending, by="test")


async def loan(lot, serial=0):
    offers = (await lot.car(serial)).grid()
    return next((str(each.monthly_payment) for each in offers if each.product == "loan"), None)


@pytest.fixture
async def published(lot):
    """A store with no source, whose one car is priced by a publication."""
    lot.use()
    await lot.stock({})
    lot.first = await lot.publish(program("A"))
    assert (lot.first.repriced, await lot.payment()) == (1, USUAL)
    return lot


async def test_a_rollback_restores_what_was_replaced_and_a_withdrawal_does_not(published):
    lot = published
    second = await lot.publish(program("a", sheet("0.00225")))
    assert await lot.payment() == HIGHER
    assert (await end(lot, second, "withdrawn")).repriced == 1
    assert not (await lot.car()).grid()
    await end(lot, second, "rolledBack")
    assert await lot.payment() == USUAL
    with pytest.raises(Conflict, match="already rolled back"):
        await end(lot, second, "withdrawn")


async def test_a_publication_replaces_only_its_own_lender_and_products(published):
    lot = published
    await lot.publish(program("A", sheet("0.00225", lenderCode="BANK")))
    assert await lot.payment() == USUAL
    await lot.publish(program("A", sheet("0", loanRates=[])))
    quote = (await lot.car()).grid()
    assert [(each.lender_code, str(each.monthly_payment)) for each in quote] == [
        ("AFS", LOWER),
        ("AFS", "363.83"),
    ]
    await lot.publish(program("A", sheet("0.003")), force=True)
    assert await lot.payment() == HIGHER


async def test_a_publication_replaces_its_lender_in_a_source_until_it_ends(lot):
    lot.write("A", sheet(), sheet("0.003", lenderCode="BANK"))
    await lot.stock({})
    report = await lot.publish(program("A", sheet("0.00225")))
    assert (await lot.resync()).warnings == ["Published rates replace AFS's in A.json"]
    async with lot.db.connection() as conn:
        why = await explain(conn, lot.settings.pricing, vin(0), ADMIN)
    assert (why.origin.kind, why.origin.publication, why.origin.up_to_date) == ("publication", 1, True)
    assert [str(each) for each in (why.monthly_payment, why.money_factor, why.residual_value)] == [
        HIGHER,
        "0.00225",
        "13110.00",
    ]
    await end(lot, report, "withdrawn")
    assert await lot.payment() == USUAL


async def test_a_publication_can_start_later(published):
    lot, start = published, date.fromisoformat(day(10))
    report = await lot.publish(program("A", sheet("0.00225")), start=start)
    assert (report.repriced, report.preview.on, report.preview.up, await lot.payment()) == (
        0,
        start,
        1,
        USUAL,
    )
    card = (await lot.car()).quoter.car.card
    rates = [
        [
            str(offer.listed_rate)
            for offers in card.offers_on(each).values()
            for offer in offers
            if offer.residual
        ]
        for each in (date.fromisoformat(day(9)), start)
    ]
    assert rates == [["0.00125"], ["0.00225"]]


async def test_replaced_publications_are_not_loaded(published):
    for factor in ("0.0013", "0.0014", "0.0015"):
        await published.publish(program("A", sheet(factor)))
    async with published.db.connection() as conn:
        pricer = await Pricer.load(conn, published.settings.pricing)
    assert [entry.publication for entry in pricer.published.entries] == [4]


async def test_nothing_is_published_by_a_dry_run_a_conflict_or_a_failed_repricing(published, monkeypatch):
    lot, higher = published, program("A", sheet("0.00225"))
    assert (await lot.publish(higher, dry_run=True)).preview.up == 1
    with pytest.raises(Invalid, match="disagree on the money factor for term 36, tier 1"):
        await lot.publish(program("B"), higher, program("A"))
    monkeypatch.delattr(publishing, "reprice")
    with pytest.raises(NameError):
        await lot.publish(higher)
    assert (await lot.db.fetchval("SELECT count(*) FROM pricing.publications"), await lot.payment()) == (
        1,
        USUAL,
    )


@pytest.mark.parametrize(
    ("sheets", "reason"),
    [
        ([sheet("0.0125")], "rise by over half"),
        ([sheet(residuals=[])], "lose every lease or every loan: 1 of the 1"),
        ([sheet(), sheet("0.0125", validFrom=day(30))], f"from {day(30)}"),
    ],
)
async def test_an_alarming_publication_needs_confirming(published, sheets, reason):
    with pytest.raises(Conflict, match=reason):
        await published.publish(program("A", *sheets))
    assert await published.payment() == USUAL
    assert (await published.publish(program("A", *sheets), force=True)).publication.id == 2


async def test_cars_without_a_code_get_each_lenders_closest_program(lot):
    await lot.stock({"modelCode": "", "trim": "Tech"})
    await lot.publish(program("A", match={"model": "RDX"}))
    await lot.publish(
        program("B", sheet("0.00225", lenderCode="BANK"), match={"model": "RDX", "trim": "Tech"})
    )
    assert await lot.payment() == USUAL


@pytest.mark.parametrize("how", ["file", "publication"])
async def test_a_general_program_prices_by_band_with_one_card_for_each(lot, how):
    bands = [loans("0", maxMileage=30_000), loans("6", minMileage=30_001, maxMileage=90_000, years=[2022])]
    cars = [used(0), used(30_000, modelCode="Z"), used(30_001), used(90_000), used(90_001), used("")]
    cars += [used(40_000, year=2015), used(5, make="Ford")]
    await lot.stock(*cars)
    if how == "file":
        lot.write(None, *bands, match={"make": "acura"})
    else:
        await lot.publish(program(None, *bands, match={"make": "acura"}))
    assert (await lot.resync()).unpriced_by_cause == {"noSheet": 3, "noModelCode": 1}
    assert [await loan(lot, n) for n in range(8)] == ["333.33"] * 2 + ["386.66"] * 2 + [None] * 4
    assert await lot.db.fetchval("SELECT count(*) FROM pricing.cards") == 2

    await lot.stock(used(30_001), *cars[1:])
    assert (await loan(lot), (await lot.resync(refresh=True)).repriced) == ("386.66", 0)


async def test_a_general_program_competes_with_the_models_own_even_under_one_lender(lot):
    lot.write("A", sheet(condition="used"))
    lot.write(None, loans("0", "AFS", maxMileage=100), loans("6", "AFS", minMileage=101))
    await lot.stock(used(100, modelCode="A"), used(101, modelCode="A"))
    assert [await lot.payment(n, terms) for n in (0, 1) for terms in (LEASE, LOAN)] == [
        USUAL,
        "333.33",
        USUAL,
        "363.83",
    ]


async def test_a_band_that_a_new_table_drops_does_not_keep_its_old_rates(lot):
    await lot.stock(used(10), used(20), used(95_000))
    await lot.publish(program(None, loans("0")))
    report = await lot.publish(program(None, loans("6", maxMileage=90_000)))
    assert [(car.vin, car.loans, car.left) for car in report.preview.cars_losing_offers] == [(vin(2), 1, 0)]
    assert [await loan(lot, n) for n in (0, 2)] == ["386.66", None]


async def test_a_preview_names_what_matches_no_car_or_would_be_refused(lot):
    lot.write("RD-TE")
    await lot.stock({"modelCode": "RD-TE"})

    async def warnings(name, content):
        (draft,) = drafts(content)
        return (await preview(lot.db, lot.settings.pricing, [draft._replace(name=name)])).warnings

    assert await warnings("drafts/RD-TE.json", program("RD-TE")) == []
    assert await warnings("x.json", program("RD-ET")) == [
        "x.json: RD-ET matches no car in stock. The nearest model code in stock is RD-TE."
    ]
    assert (
        "would replace RD-TE.json, which is for RD-TE" in (await warnings("RD-TE.json", program("RD-ET")))[0]
    )
    assert "the resync would refuse it" in (await warnings("new.json", program("RD-TE")))[0]
    assert await warnings("RD-TE.json", program("RD-TE", sheet(), sheet(condition="used"))) == [
        "RD-TE.json: RD-TE: no car in stock fits AFS used"
    ]


async def test_each_of_the_demos_lenders_wins_some_used_car_loans(lot):
    for name, content in stock.programs().items():
        (lot.folder / name).write_text(json.dumps(content))
    await lot.stock(used(20_000, modelCode="CV-SP", year=2025), used(50_000))
    offers = [offer for n in (0, 1) for offer in (await lot.car(n)).grid()]
    assert len({offer.lender_code for offer in offers}) == 3
    assert {offer.credit_score.label for offer in offers} == {"720 and up", "680 to 719", "620 to 679"}


async def test_the_api_publishes_confirms_audits_and_rolls_back(store):
    await store.import_feed(feed([{}]))
    tiers = [{"creditTier": 1, "minScore": 720}]
    both = {"programs": [program("A", sheet(creditTiers=tiers)), program("B")]}
    first = await store.post("/v1/pricing/programs", both)
    assert first["publication"]["programs"] == ["A", "B"]
    band = {"min": 720, "max": None, "label": "720 and up"}
    assert [each["creditScore"] for each in (await store.get(f"/v1/vehicles/{vin(0)}"))["offers"]] == [
        band
    ] * 2

    upload = {"file": ("typo.json", json.dumps(program("A", sheet("0.0125"))))}
    refused = await store.api.post("/v1/pricing/programs", files=upload)
    assert (refused.status_code, refused.json()["preview"]["up"]) == (409, 1)
    later = await store.api.post("/v1/pricing/programs", files=upload, params={"force": True, "from": day(3)})
    assert later.json()["publication"]["startsOn"] == day(3)
    await store.post("/v1/pricing/publications/2/rollback")
    listed = (await store.get("/v1/pricing/publications"))["items"]
    assert [each["status"] for each in listed] == ["rolledBack", "published"]
    assert len((await store.get("/v1/pricing/publications/1"))["contents"]) == 2
    details = await store.db.fetch(
        "SELECT detail FROM access.audit WHERE action = 'Publish programs' ORDER BY id"
    )
    assert details[-1]["detail"] == "Publication 2, confirmed: 0 cars repriced by AFS from typo.json"


async def test_rates_that_start_later_do_not_reprice_a_car_that_had_none(lot):
    lot.use()
    await lot.stock(used(30_000))
    rebate = {"rebates": [{"id": "cash-back", "amount": "500"}]}
    later = await lot.publish({"sheets": [loans("6", **rebate)]}, start=date.fromisoformat(day(10)))
    assert (later.repriced, later.preview.repriced, await loan(lot)) == (0, 1, None)
    assert (await end(lot, later, "rolledBack")).repriced == 0
    only_cash_back = {"lenderCode": "BANK", "condition": "used", **rebate}
    assert (await lot.publish({"sheets": [only_cash_back]})).repriced == 1


async def test_a_preview_takes_no_cash_price_for_a_lease_where_no_sheet_is_in_force(lot):
    lot.write("A", sheet(loanRates=[]))
    await lot.stock({})
    found = await preview(lot.db, lot.settings.pricing, drafts(program("A", sheet(validFrom=day(30)))))
    assert (found.gaining_offers, found.losing_offers, found.cars_losing_offers[0].left) == (0, 1, 0)
    assert "lose every lease or every loan: 1 of the 1" in found.needs_confirmation[0]


@pytest.mark.parametrize("match", [{"trim": "Tech"}, {"model": "MDX"}])
async def test_a_general_program_tells_apart_cars_that_share_a_model_code(lot, match):
    lot.write("A", sheet("0.00225"))
    lot.write(None, sheet(lenderCode="BANK"), match=match)
    await lot.stock({}, match)
    assert [await lot.payment(0), await lot.payment(1)] == [HIGHER, USUAL]
