import asyncio
import hashlib
import json
import shutil
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from forecourt.demo.samples import vin
from forecourt.demo.sandbox.partners import Partner
from forecourt.errors import Conflict, Invalid, Unavailable
from forecourt.inventory.explanations import explain, price_history
from forecourt.inventory.feeds import writing
from forecourt.inventory.repricing import frames
from forecourt.inventory.repricing.movements import Movements
from forecourt.inventory.repricing.preview import MAX_CONCURRENT, preview
from forecourt.pricing.programs import versions
from forecourt.web.paging import PageRequest
from tests.support.lot import ADMIN, LOAN, day, drafts, program, sheet
from tests.support.waiting import eventually

HIGHER = "0.00225"  # A lease of 265.89.
MILEAGE_FORMULA = {"residualValue": "msrp * residualPercent / 100 - GREATEST(mileage - 500, 0) * 0.15"}


async def history(lot, serial=0):
    async with lot.db.connection() as conn:
        page = await price_history(conn, vin(serial), ADMIN, PageRequest())
    return [(point.cause, point.lowest_lease and str(point.lowest_lease)) for point in reversed(page.items)]


@pytest.fixture
async def two_models(lot):
    """Cars 0 and 1 are new and used ones of the model A, and car 2 is a B."""
    lot.write("A", sheet(), sheet(condition="used"))
    lot.write("B")
    await lot.stock({}, {"condition": "used"}, {"modelCode": "B"})
    first = await lot.resync()
    assert (first.vehicles, first.programs_changed, first.repriced, first.unpriced) == (3, 2, 0, 0)
    return lot


async def test_only_prices_that_differ_are_written(two_models):
    lot, before = two_models, await two_models.row_versions()
    (lot.folder / "B.json").write_text(json.dumps(program("B"), indent=4, sort_keys=True))
    report = await lot.resync()
    assert (report.programs_changed, report.repriced, await lot.row_versions()) == (0, 0, before)

    lot.write("A", sheet(HIGHER), sheet(condition="used"))
    report = await lot.resync()
    assert (report.programs_changed, report.repriced) == (1, 1)
    assert [car for car, version in (await lot.row_versions()).items() if version != before[car]] == [vin(0)]
    assert await lot.announced() == [vin(0)]
    assert await history(lot) == [("import", "232.78"), ("rates", "265.89")]


async def test_with_nothing_changed_no_car_is_read_and_the_gaps_are_still_reported(lot, monkeypatch):
    lot.write("A", sheet(validTo=day(1)))
    await lot.stock({}, {"modelCode": "B"})
    first = await lot.resync()
    with monkeypatch.context() as patch:
        patch.delattr(frames, "read_cars")
        again = await lot.resync()
    assert (again.vehicles, again.unpriced_by_cause, len(again.warnings)) == (2, {"noProgram": 1}, 1)
    assert again.warnings == first.warnings

    await lot.stock({})
    assert ((report := await lot.resync()).vehicles, report.unpriced) == (1, 0)
    await lot.dealer(docFee="100")
    assert (await lot.resync()).repriced == 1
    lot.use(lot.files | {"makes": ["Honda"]})
    assert (await lot.resync()).unpriced_by_cause == {"noSource": 1}


@pytest.mark.parametrize("rare", [{"loanRates": []}, {"leaseRates": []}])
async def test_a_car_has_moved_whichever_of_its_payments_did(two_models, rare):
    two_models.write("B", sheet(**rare))
    assert (await two_models.resync()).repriced == 1
    assert not await two_models.alerts("payments-vanished")


async def test_models_may_swap_or_split_cards_in_one_resync(lot):
    for code, factor in zip("ABCD", ("0.00125", HIGHER, "0", "0"), strict=True):
        lot.write(code, sheet(factor))
    await lot.stock(*({"modelCode": code} for code in "ABCD"))
    for code, factor in zip("ABC", (HIGHER, "0.00125", "0.00125"), strict=True):
        lot.write(code, sheet(factor))
    assert (await lot.resync()).repriced == 3
    assert [await lot.payment(n) for n in range(4)] == ["265.89", "232.78", "232.78", "191.39"]


async def test_a_worker_resyncs_once_when_it_finds_other_sources(lot):
    lot.write("A")
    lot.use()
    await lot.stock({})
    await lot.run_due_work()
    assert not await lot.published("resync_wanted")
    lot.use(lot.files)
    await lot.run_due_work()
    await lot.run_due_work()
    assert len(await lot.published("resync_wanted")) == 1


async def test_old_history_is_pruned_except_for_the_last_price_of_each_car(lot):
    lot.write("A")
    twins = [{"vin": vin(0)}, {"vin": vin(1000), "price": "20360"}, {"vin": vin(2000), "modelCode": "B"}]
    await lot.stock(*twins)
    lot.write("A", sheet(HIGHER))
    await lot.resync()
    await lot.db.execute("UPDATE inventory.price_history SET at = at - interval '731 days'")
    await lot.stock(twins[0] | {"price": "20360"}, *twins[1:])
    await lot.resync(refresh=True)
    assert [await history(lot, serial) for serial in (0, 1000, 2000)] == [
        [("rates", "265.89"), ("import", "276.70")],
        [("rates", "276.70")],
        [("import", None)],
    ]


async def test_an_import_applies_a_new_program_to_unchanged_cars_too(two_models):
    lot = two_models
    lot.write("B", sheet(HIGHER))
    (lot.folder / "C.json").write_text("{")
    imported = await lot.stock({}, {"condition": "used"}, {"modelCode": "B"}, {"modelCode": "B"})
    assert [await lot.payment(n) for n in (0, 2, 3)] == ["232.78", "265.89", "265.89"]
    assert await history(lot, 2) == [("import", "232.78"), ("rates", "265.89")]
    assert ["repriced first" in imported.notes[0], "could not be used" in imported.notes[1]] == [True, True]
    report = await lot.resync()
    assert (report.programs_changed, report.repriced) == (1, 0)


async def test_an_import_is_written_in_parts(two_models, monkeypatch):
    lot = two_models
    monkeypatch.setattr(writing, "BATCH_CARS", 2)
    report = await lot.stock(*[{"price": "20360"}, {}] * 3)
    assert (report.added, report.updated) == (3, 3)
    assert [await lot.payment(n) for n in range(6)] == ["243.23", "232.78"] * 3
    assert [len(await history(lot, n)) for n in range(6)] == [2, 1, 2, 1, 1, 1]


@pytest.mark.parametrize("broken", ["{", json.dumps(program("A", sheet(formulas={"apr": "AVG(apr)"})))])
async def test_a_broken_file_keeps_its_last_good_program_and_the_others_apply(two_models, broken):
    lot = two_models
    (lot.folder / "A.json").write_text(broken)
    lot.write("B", sheet(HIGHER))
    for _ in range(2):
        report = await lot.resync()
        assert report.failed == 1
        assert report.problems[0].startswith("A.json: ")
    assert (await lot.payment(0), await lot.payment(2)) == ("232.78", "265.89")
    assert len(await lot.alerts("program-refused")) == 1
    lot.write("A", sheet(), sheet(condition="used"))
    assert not (await lot.resync()).failed


@pytest.mark.parametrize("still_there", [True, False])
async def test_an_empty_or_missing_folder_leaves_the_programs_in_force(two_models, still_there):
    lot = two_models
    shutil.rmtree(lot.folder)
    if still_there:
        lot.folder.mkdir()
    assert ((await lot.resync()).failed, await lot.payment()) == (1, "232.78")
    assert await lot.alerts("pricing-source-down")


async def test_a_bucket_that_refuses_is_a_failure_that_shows_no_secret(lot):
    async with Partner() as bucket:
        bucket.failing_with = 403
        options = {
            "endpoint": bucket.url,
            "region": "us-east-1",
            "access_key_id": "id",
            "secret_access_key": "hush",
        }
        lot.use({"kind": "programs", "url": "s3://rates/programs", "options": options, "allow_http": True})
        (problem,) = (await lot.resync()).problems
    assert "Credential=id/" in bucket.received[0].headers["Authorization"]
    assert problem.startswith("Cannot read the programs in s3://rates/programs")
    assert "hush" not in problem + repr(lot.settings) + (await lot.alerts("pricing-source-down"))[0]


async def test_a_removed_file_withdraws_its_program_with_an_alert(two_models):
    lot = two_models
    (lot.folder / "B.json").unlink()
    (lot.folder / "A.json").rename(lot.folder / "renamed.json")
    report = await lot.resync()
    assert (report.failed, report.repriced, report.unpriced_by_cause) == (0, 1, {"noProgram": 1})
    assert (await lot.car(2)).vehicle.status == "available"
    assert await lot.alerts("payments-vanished")


async def test_a_second_file_for_a_model_is_refused(two_models):
    lot = two_models
    (lot.folder / "A copy.json").write_text(json.dumps(program("a", sheet(HIGHER))))
    assert (await lot.resync()).problems == ["A copy.json: A.json has the same modelCode, a"]
    assert await lot.payment() == "232.78"


async def test_unpriced_cars_are_counted_by_cause(lot):
    lot.use(lot.files | {"makes": ["acura"]})
    lot.write("A", match={"model": "rdx"})
    lot.write("TIE1", match={"model": "MDX"})
    lot.write("TIE2", match={"model": "MDX"})
    lot.write("CLOSER", sheet(HIGHER), match={"model": "MDX", "trim": "Type S"})
    lot.write("OLD", sheet(validTo=day(-1)))
    lot.write("LEASE", sheet(loanRates=[]))
    lot.write("NIL", sheet(loanRates=[], formulas={"residualValue": "msrp / (mileage - 10)"}))
    causes = {
        "noSource": {"make": "Ford"},
        "noProgram": {"modelCode": "Z"},
        "noModelCode": {"modelCode": "", "model": "TLX"},
        "ambiguousMatch": {"modelCode": "", "model": "MDX"},
        "noSheet": {"condition": "used"},
        "notInForce": {"modelCode": "OLD"},
        "noPrice": {"price": ""},
        "noMsrp": {"modelCode": "LEASE", "msrp": ""},
        "formula": {"modelCode": "NIL"},
    }
    await lot.stock({"modelCode": ""}, {"modelCode": "", "model": "MDX", "trim": "TYPE S"}, *causes.values())
    report = await lot.resync()
    assert (report.unpriced, report.unpriced_by_cause) == (9, dict.fromkeys(causes, 1))
    assert report.warnings == ["TIE1.json and TIE2.json match the same cars equally, so neither prices them"]
    assert (await lot.payment(0), await lot.payment(1)) == ("232.78", "265.89")


async def test_sheets_about_to_expire_raise_an_alert_unless_another_follows(lot):
    lot.write("A", sheet(validTo=day(2)))
    lot.write("B", sheet(validTo=day(2)), sheet(HIGHER, validFrom=day(3)))
    await lot.stock({}, {"modelCode": "B"})
    await lot.resync()
    assert await lot.alerts("sheets-expiring") == [f"AFS's sheets end on {day(2)}, and none follows, for A"]


async def test_a_new_day_moves_payments_although_no_file_changed(lot):
    lot.write("A", sheet(validTo=day(-1)), sheet(HIGHER, validFrom=day(0)))
    lot.write("B")
    await lot.stock({}, {"modelCode": "B"})
    before = await lot.row_versions()
    await lot.db.execute("UPDATE inventory.seen_terms SET terms = terms || $1", {"day": day(-2)})
    await lot.run_due_work()
    assert (await lot.announced(), await lot.row_versions()) == ([vin(0)], before)
    assert (await history(lot))[-1] == ("calendar", "265.89")


async def test_sheets_go_by_the_date_at_the_dealer(lot):
    await lot.dealer("east", timeZone="Pacific/Kiritimati")
    await lot.dealer("west", timeZone="Etc/GMT+12")
    await lot.stock({"dealerId": "east"}, {"dealerId": "west"})
    lot.write("A", sheet(validTo=str((await lot.car(0)).dealer.today() - timedelta(days=1))))
    assert (await lot.resync()).unpriced_by_cause == {"notInForce": 1}
    assert await lot.payment(1) == "232.78"
    with pytest.raises(Invalid, match="Possible products: cash"):
        await lot.payment(0)


async def test_a_change_of_price_mileage_fee_tax_or_region_reprices(lot):
    lot.write("A", sheet(formulas=MILEAGE_FORMULA), sheet(HIGHER, regions=["West"]))
    await lot.stock({})
    await lot.stock({"mileage": 400})
    assert not await lot.announced()
    await lot.stock({"mileage": 1500})
    await lot.stock({"price": "20360"})
    for settings in (
        {"docFee": "360"},
        {"tax": {"leaseMethod": "payment", "percent": 10}},
        {"region": "west"},
    ):
        await lot.dealer(**settings)
        await lot.reprice_pending()
    assert await history(lot) == [
        ("import", "232.78"),
        ("import", "236.76"),
        ("import", "243.23"),
        ("dealer", "253.68"),
        ("dealer", "267.55"),
        ("rates", "276.70"),
    ]
    assert await lot.announced() == [vin(0)] * 5


async def test_an_import_priced_from_the_old_program_is_caught_by_the_resync_beside_it(lot, monkeypatch):
    lot.write("A")
    priced, resume, record = asyncio.Event(), asyncio.Event(), Movements.record

    async def pause(*args):
        priced.set()
        await resume.wait()
        await record(*args)

    monkeypatch.setattr(Movements, "record", pause)
    importing = asyncio.create_task(lot.stock({}))
    await priced.wait()
    lot.write("A", sheet(HIGHER))
    syncing = asyncio.create_task(lot.resync())
    waits = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    )
    await eventually(lambda: syncing.done() or lot.db.fetchval(waits))
    resume.set()
    await asyncio.gather(importing, syncing)
    assert await lot.payment() == "265.89"


async def test_versions_count_within_a_program(two_models):
    lot = two_models
    lot.write("B", sheet(HIGHER))
    await lot.resync()
    async with lot.db.connection() as conn:
        listed = await versions.list_programs(conn, lot.settings.pricing, PageRequest())
        why = await explain(conn, lot.settings.pricing, vin(2), ADMIN)
    assert ([each.version for each in listed.items], why.origin.version) == ([1, 2], 2)


async def test_a_stored_program_with_conflicting_sheets_keeps_its_first(two_models):
    lot, stored = two_models, json.dumps(program("B", sheet(HIGHER), sheet("0"), match={}))
    await lot.db.execute("UPDATE pricing.program_versions SET program = $1 WHERE path = 'B.json'", stored)
    assert ((await lot.resync(refresh=True)).problems, await lot.payment(2)) == ([], "265.89")


async def test_the_daily_sync_starts_once_at_its_time_of_day(lot):
    hour_ago = datetime.now(ZoneInfo("Asia/Tokyo")) - timedelta(hours=1)
    lot.use(lot.files, sync_at=f"{hour_ago:%H:%M}", sync_time_zone="Asia/Tokyo")
    for minutes, runs in ((50, 0), (70, 1), (0, 1)):
        await lot.db.execute(
            "UPDATE inventory.sync_clock SET last_at = now() - $1::interval", timedelta(minutes=minutes)
        )
        await lot.run_due_work()
        assert len(await lot.published("resync_wanted")) == runs


async def test_a_rollback_lasts_until_the_file_changes(two_models):
    lot, settings = two_models, two_models.settings.pricing
    first_hash = hashlib.sha256((lot.folder / "B.json").read_bytes()).hexdigest()

    async def roll_back():
        async with lot.db.transaction() as conn:
            await versions.roll_back(conn, await versions.find_program(conn, settings, "b"))

    lot.write("B", sheet(HIGHER))
    await lot.resync()
    await roll_back()
    assert [(await lot.resync(refresh=True)).programs_changed for _ in range(2)] == [1, 0]
    async with lot.db.connection() as conn:
        assert (await versions.find_program(conn, settings, "B.json")).rolled_back
        explained = await explain(conn, settings, vin(2), ADMIN)
    assert (str(explained.quote.monthly_payment), explained.origin.file_hash) == ("232.78", first_hash)
    with pytest.raises(Conflict, match="no earlier version"):
        await roll_back()
    lot.write("B", sheet("0"))
    await lot.resync()
    assert await lot.payment(2) == "191.39"


async def test_the_preview_shows_what_the_resync_then_does(two_models):
    lot, before = two_models, await two_models.row_versions()
    sheets = {"A": [sheet(HIGHER), sheet(condition="used", leaseRates=[])], "B": [sheet("0")]}
    files = drafts(*(program(code, *given) for code, given in sheets.items()))
    found = await preview(lot.db, lot.settings.pricing, files)
    assert (found.repriced, found.up, found.down, found.losing_offers, found.gaining_offers) == (
        3,
        1,
        1,
        1,
        0,
    )
    assert [(move.vin, str(move.change), move.term) for move in found.largest_moves] == [
        (vin(2), "-41.39", 36),
        (vin(0), "33.11", 36),
    ]
    assert [(bar.low, bar.high, bar.cars) for bar in found.histogram if bar.cars] == [
        (-50, -25, 1),
        (25, 50, 1),
    ]
    assert await lot.row_versions() == before
    assert not (await lot.resync()).programs_changed

    for code, given in sheets.items():
        lot.write(code, *given)
    assert (await lot.resync()).repriced == found.repriced
    assert (await lot.payment(0), await lot.payment(1, LOAN)) == (str(found.largest_moves[1].after), "363.83")


async def test_too_many_concurrent_previews_are_refused(lot):
    files = drafts(program("B"))
    previews = (preview(lot.db, lot.settings.pricing, files) for _ in range(MAX_CONCURRENT + 1))
    *shown, refused = await asyncio.gather(*previews, return_exceptions=True)
    assert isinstance(refused, Unavailable)
    assert shown == [await preview(lot.db, lot.settings.pricing, files)] * MAX_CONCURRENT


async def test_the_preview_can_look_at_a_later_day(two_models):
    lot = two_models
    files = drafts(program("B", sheet(), sheet(HIGHER, validFrom=day(10))))
    assert (await preview(lot.db, lot.settings.pricing, files)).repriced == 0
    assert (
        await preview(lot.db, lot.settings.pricing, files, datetime.fromisoformat(day(10)).date())
    ).up == 1
