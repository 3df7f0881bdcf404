"""Writes an import's plan to the stock, pricing each car on the way."""

import asyncio

import polars as pl

from forecourt.db import Connection
from forecourt.db.frames import copy_frame
from forecourt.inventory.feeds import sql
from forecourt.inventory.feeds.planning import Plan
from forecourt.inventory.keywords import SEARCH_COLUMNS, with_search_columns
from forecourt.inventory.repricing import imports
from forecourt.settings import Settings

BATCH_CARS = 100_000
_ANALYZE_AFTER_CARS = 5000
_TABLES = {
    "vehicles": ["vin", "listed", "revision", *sql.VEHICLE_COLUMNS, *SEARCH_COLUMNS, *imports.PRICE_COLUMNS],
    "details": ["vin", "digest", *sql.DETAIL_COLUMNS],
}


async def write_plan(conn: Connection, settings: Settings, plan: Plan) -> None:
    """Apply the plan. The caller holds the import lock."""
    if len(plan.removed):
        await conn.execute(sql.UNLIST_CARS, plan.removed["vin"].to_list())
        await imports.removed(conn)
    if len(plan.changed):
        await _write_cars(conn, settings, plan)
    if len(plan.restocked):
        await conn.execute(sql.RESTOCK_CARS, plan.restocked.to_list())
    if plan.changed["is_new"].sum() > _ANALYZE_AFTER_CARS:
        await conn.execute(sql.ANALYZE)


async def _write_cars(conn: Connection, settings: Settings, plan: Plan) -> None:
    staged = {} if plan.changed["is_new"].all() else _TABLES
    for table, columns in staged.items():
        await conn.execute(sql.stage(table, columns))
    rates = await imports.load_rates(conn, settings, plan.changed_dealers())
    in_thread = asyncio.get_running_loop().run_in_executor
    for start in range(0, len(plan.changed), BATCH_CARS):
        cars = await asyncio.to_thread(plan.cars, start, BATCH_CARS)
        cars, find_movements = await imports.price(conn, rates, cars)
        # These are computed while PostgreSQL takes in the details, which are most of the bytes.
        searchable, movements = in_thread(None, with_search_columns, cars), in_thread(None, find_movements)
        await _copy(conn, "details", cars)
        await _copy(conn, "vehicles", await searchable)
        await (await movements).record(conn)
    for table, columns in staged.items():
        await conn.execute(sql.update_from_stage(table, columns))


async def _copy(conn: Connection, table: str, cars: pl.DataFrame) -> None:
    """Copy new cars straight into the table, which the import lock makes safe, and the others to its stage."""
    for target, chosen in ((f"inventory.{table}", cars["is_new"]), (f"new_{table}", ~cars["is_new"])):
        if chosen.any():
            await copy_frame(conn, target, cars.select(_TABLES[table]).filter(chosen))
