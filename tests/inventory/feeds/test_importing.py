import asyncio

import pytest

from forecourt.db.database import POOL_SIZE
from forecourt.demo.samples import vin
from forecourt.errors import Invalid
from forecourt.inventory import DETAILS
from forecourt.inventory.feeds import service as importing
from forecourt.inventory.repricing.locking import locked_transaction
from forecourt.inventory.repricing.movements import Movements
from tests.support.feeds import as_csv, car, cars, without
from tests.support.folders import shared_file
from tests.support.waiting import eventually


async def load(store, rows, **options):
    return await store.import_feed(as_csv(rows), **options)


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.rejected)


async def state(store, serial):
    found = await store.get(f"/v1/vehicles/{vin(serial)}")
    return found["dealerId"], found["status"], found["price"]


async def versions(store):
    """Changes whenever a row is written."""
    tables = ("inventory.vehicles", "inventory.details", "dealers.dealers")
    return [
        await store.db.fetch(f"SELECT xmin::text, ctid::text FROM {table} ORDER BY ctid") for table in tables
    ]


async def test_a_missing_car_leaves_only_its_own_dealer_and_may_return(store):
    await load(store, cars([1, 2, 3]) + cars([4], "south"))
    assert counts(await load(store, [car(1), car(2, Price="30000"), car(5)])) == (1, 1, 1, 1, 0)
    assert [await state(store, serial) for serial in (2, 3, 4)] == [
        ("north", "available", "30000.00"),
        ("north", "removed", "31859.00"),
        ("south", "available", "31859.00"),
    ]
    assert counts(await load(store, [car(1), car(3), car(5)])) == (0, 1, 2, 1, 0)
    assert (await state(store, 3))[1] == "available"


async def test_the_same_file_again_and_a_dry_run_write_nothing(store):
    await load(store, cars([1, 2]))
    before = await versions(store)
    assert counts(await load(store, cars([2, 1]))) == (0, 0, 2, 0, 0)
    changed = [car(1, Price="25000"), car(3, "south"), car(4, VIN="TBD")]
    dry = await load(store, changed, dry_run=True)
    assert await versions(store) == before
    assert (await store.get("/v1/inventory/imports"))["total"] == 2
    real = await load(store, changed)
    assert counts(real) == (1, 1, 0, 1, 1)
    assert dry.model_dump(exclude={"id", "dry_run"}) == real.model_dump(exclude={"id", "dry_run"})


async def test_a_rejected_row_is_not_a_missing_car(store):
    await load(store, cars([1, 2, 3, 4]))
    text = as_csv([car(1, Price="1"), car(2, VIN="TBD"), car(3), car(4)]).replace(vin(3), f"shifted,{vin(3)}")
    report = await store.import_feed(text)
    assert counts(report) == (0, 0, 1, 0, 3)
    assert await state(store, 1) == ("north", "available", "31859.00")
    record = await store.get(f"/v1/inventory/imports/{report.id}")
    assert record["rejected"][0] == {"row": 2, "reason": 'The price "1" is absurd'}
    assert (record["rows"], record["unchanged"], record["mapping"]["vin"]) == (4, 1, ["VIN"])


async def test_the_guard_on_removals_holds_for_each_dealer(store):
    south = cars(range(100, 140), "south")
    await load(store, cars(range(12)) + south)
    assert (await load(store, cars(range(6)) + south, dry_run=True)).removed == 6
    with pytest.raises(Invalid, match="7 of the 12 cars of north"):
        await load(store, cars(range(5)) + south)
    assert (await store.get("/v1/vehicles"))["total"] == 52
    assert "more than half" in (await store.get("/v1/inventory/imports"))["items"][0]["refusal"]
    assert (await load(store, cars(range(5)) + south, force=True)).removed == 7
    assert (await load(store, cars([0]))).removed == 4
    assert (await store.import_feed("[]", values={"dealerId": "south"}, force=True)).removed == 40


async def test_a_file_with_no_good_row_changes_nothing(store):
    await load(store, cars([1]))
    with pytest.raises(Invalid, match="row 2: The year"):
        await load(store, [car(2, Year="22")])
    refused = (await store.get("/v1/inventory/imports"))["items"][0]
    assert [
        each["row"] for each in (await store.get(f"/v1/inventory/imports/{refused['id']}"))["rejected"]
    ] == [2]
    assert (await state(store, 1))[1] == "available"


def ending_in(column, rows):
    """With that column last, and no line break after it."""
    return as_csv([without(row, column) | {column: row[column]} for row in rows]).rstrip()


async def test_a_csv_that_is_cut_in_its_last_cell_is_refused(store):
    many = cars(range(11))
    for column in ("Price", "VIN"):
        with pytest.raises(Invalid, match=r"seems cut off.* row 12"):
            await store.import_feed(ending_in(column, many)[:-1])
    assert (await store.import_feed(ending_in("Price", cars([1, 2])))).added == 2
    for column in ("Price", "Miles"):
        with pytest.raises(Invalid, match=r"seems cut off.* row 3"):
            await store.import_feed(ending_in(column, cars([1, 2]))[:-1])
    forced = await store.import_feed(ending_in("Price", cars([1, 2]))[:-1], force=True)
    assert (counts(forced), await state(store, 2)) == ((0, 0, 1, 0, 1), ("north", "available", "31859.00"))


async def test_a_whole_csv_needs_no_last_line_break(store):
    cheap = ending_in("Price", [*cars(range(11)), car(11, Price="900")])
    assert (await store.import_feed(f"{cheap}\n")).added == 12
    assert (await store.import_feed(cheap)).unchanged == 12


async def test_waiting_imports_leave_connections_for_everyone_else(store):
    async def waiting():
        return await store.db.fetchval(
            "SELECT count(*) = $1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()",
            importing.MAX_CONCURRENT_IMPORTS,
        )

    async with locked_transaction(store.db):
        reports = asyncio.gather(*(load(store, [car(n, f"d{n}")]) for n in range(POOL_SIZE)))
        await eventually(waiting)
        assert (await store.get("/v1/vehicles"))["total"] == 0
        assert await waiting()
    assert sum(report.added for report in await reports) == POOL_SIZE


async def test_repeated_rows_are_one_car_unless_they_disagree(store):
    await load(store, cars([2]))
    report = await load(
        store, [car(1), car(2, Price="25000"), car(1, VIN=vin(1).lower()), car(2, Price="600")]
    )
    assert (counts(report), report.duplicates) == ((1, 0, 0, 0, 2), 1)
    assert report.rejected[0].reason == f"Rows 3, 5 disagree about the VIN {vin(2)}, in price"
    assert await state(store, 2) == ("north", "available", "31859.00")


async def test_a_vin_stays_with_its_first_dealer_until_that_one_drops_it(store):
    north, south = cars([1, 2]), cars([1, 3], "south", Price="25000")
    await load(store, south)
    for rows in (north, south, north + south, north):
        report = await load(store, rows)
        assert await state(store, 1) == ("south", "available", "25000.00")
    assert report.rejected[0].reason == f"Another dealer lists the VIN {vin(1)}"
    assert counts(await load(store, north + south[1:])) == (0, 1, 2, 0, 0)
    assert await state(store, 1) == ("north", "available", "31859.00")


async def test_a_new_vin_that_two_dealers_list_goes_to_the_first_by_id(store):
    await load(store, [car(1, "south"), car(1), car(2), car(2, "south")])
    assert [(await state(store, serial))[0] for serial in (1, 2)] == ["north", "north"]


async def test_a_held_car_is_not_put_back_on_sale_or_moved(start_store):
    store = await start_store()
    await store.put_dealer("north")
    await load(store, cars([1, 2]))
    await store.order(await store.post("/v1/carts", {"vin": vin(1), "product": "cash"}))
    for rows in (cars([2]), cars([1, 3], "south"), cars([1, 2])):
        await load(store, rows)
        assert (await state(store, 1))[:2] == ("north", "reserved")


async def test_a_car_that_the_feed_marks_as_sold_leaves(store):
    await load(store, cars([1, 2]))
    report = await load(store, [car(1, Status="Sold"), car(2), car(3, Status="Sold")])
    assert (counts(report), report.sold) == ((0, 0, 1, 1, 0), 2)


async def test_text_that_copy_gives_a_meaning_is_stored_as_it_is(store):
    description, features = 'Tab\there\n\\.\n\\N "C:\\new"', ['17" wheels', "A\\B", "{x, y}", "NULL"]
    await load(store, [car(1, Description=description, Features="|".join(features)), car(2)])
    stored = await store.db.fetch(
        f"SELECT description, features FROM (SELECT {DETAILS} FROM inventory.details) d ORDER BY stock_number"
    )
    assert list(map(tuple, stored)) == [(description, features), (None, [])]


async def test_an_import_is_all_or_nothing(store, monkeypatch):
    async def fail(*_):
        raise RuntimeError

    await load(store, cars([1, 2]))
    monkeypatch.setattr(Movements, "record", fail)
    with pytest.raises(RuntimeError):
        await load(store, [car(1, Price="25000"), car(3, "south")])
    assert counts(await load(store, cars([1, 2]))) == (0, 0, 2, 0, 0)
    assert (await store.get("/v1/dealers"))["total"] == 1


async def test_imports_at_once_give_each_car_to_one_dealer(store):
    reports = await asyncio.gather(*(load(store, cars(range(5), dealer)) for dealer in "abcd"))
    assert sorted(report.added for report in reports) == [0, 0, 0, 5]


async def test_text_stays_text_and_costs_are_never_kept(store):
    words = 'Line one\n\\N, "quoted" {braces} <b>\\.'
    report = await load(
        store, [car(1, Description=words, Invoice="27123", DealerCost="26456", Photos="http://a/{1},2")]
    )
    found = await store.get(f"/v1/vehicles/{vin(1)}")
    assert (found["description"], found["photos"], found["stockNumber"]) == (
        words,
        ["http://a/{1},2"],
        "0001",
    )
    stored = await store.db.fetchval(
        "SELECT v::text || d::text FROM inventory.vehicles v, inventory.details d"
    )
    assert not any(secret in stored + report.model_dump_json() for secret in ("27123", "26456", "Invoice"))


async def test_dealers_are_found_by_any_of_their_names_or_created(store):
    await store.put_dealer("north", feedIds=["MP1"])
    names = ["mp1", "NORTH", "Bob's Autos, Inc.", "東京 Toyota", "大阪 Toyota", "New1", "new1"]
    report = await load(store, [car(serial, name) for serial, name in enumerate(names)])
    ids = [(await state(store, serial))[0] for serial in range(7)]
    assert (ids[:3], ids[5:], len(set(ids))) == (["north", "north", "bob-s-autos-inc"], ["New1", "New1"], 5)
    unready = await store.get("/v1/dealers", ready=False)
    assert [dealer["id"] for dealer in unready["items"]] == report.new_dealers == sorted(set(ids[2:]))


async def test_cars_follow_a_feed_id_from_the_dealer_that_stood_in(store):
    await load(store, cars([1, 2], "MP1"))
    await store.put_dealer("north", feedIds=["MP1"])
    assert counts(await load(store, cars([1], "MP1"))) == (0, 1, 0, 1, 0)
    assert (await state(store, 1))[:2] == ("north", "available")


async def test_real_dealers_feeds(store):
    async def real(name, **options):
        report = await store.import_feed(shared_file(f"feeds/{name}").read_bytes(), **options)
        return report.rows, *counts(report)

    assert await real("vauto_duplicates.csv") == (3, 2, 0, 0, 0, 0)
    assert await real("dealercenter_20260204.csv") == (27, 27, 0, 0, 0, 0)
    assert (await store.get("/v1/vehicles/10052N0D38604"))["price"] is None
    prices = "SELECT vin, price_cents FROM inventory.vehicles"
    before = dict(await store.db.fetch(prices))
    rows, added, updated, unchanged, removed, rejected = await real("dealercenter_20260215.csv")
    assert (rows, added, updated + unchanged, removed, rejected) == (25, 8, 17, 10, 0)
    assert sum(before.get(vin, price) != price for vin, price in await store.db.fetch(prices)) == 9
    assert await real("google_vehicle_boyer.tsv") == (39, 39, 0, 0, 0, 0)
    assert await real("meta_fikes.xml", values={"dealerId": "fikes"}) == (57, 55, 0, 0, 0, 0)
    toyota = {"columns": {"trim": "Model"}, "values": {"make": "Toyota", "model": "4Runner"}}
    assert await real("toyota_4runners.json", **toyota) == (7647, 7647, 0, 0, 0, 0)
    assert (await store.get("/v1/dealers"))["total"] == 1001 + 4
