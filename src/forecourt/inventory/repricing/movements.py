"""Records the payments that moved, as price history and as events."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from forecourt.db import Connection
from forecourt.db.frames import copy_frame
from forecourt.inventory.models import PRICES_CHANGED, PricesChanged
from forecourt.inventory.repricing import sql
from forecourt.inventory.sql import VIN_ENDING
from forecourt.queue import Outgoing, publish

_VINS_PER_MESSAGE = 1000

c = pl.col


@dataclass(frozen=True)
class Movements:
    """What is to be recorded. It is built with no connection, while PostgreSQL writes the cars."""

    moved: int
    lost: int
    """Cars that lost their last lease or loan payment."""
    history: pl.DataFrame
    events: list[Outgoing]
    """For the cars that were already on sale."""

    @classmethod
    def of(cls, compared: pl.DataFrame, cause: pl.Expr) -> Self:
        """`compared` is from `changes.compare`."""
        moved = compared.filter("moved")
        chunks = moved.filter(old_pending=False).select("vin").iter_slices(_VINS_PER_MESSAGE)
        changes = [PricesChanged(vins=chunk["vin"].to_list()) for chunk in chunks]
        events = [Outgoing(PRICES_CHANGED, change.vins[0], change) for change in changes]
        return cls(len(moved), int(compared["lost"].sum()), _history(moved, cause), events)

    async def record(self, conn: Connection) -> None:
        await conn.execute(sql.CLEAR_CACHED_GAPS)
        if self.moved:
            at = (await conn.fetchval(sql.CLOCK)).isoformat()
            await copy_frame(conn, "inventory.price_history", self.history.with_columns(at=pl.lit(at)))
            await publish(conn, self.events)


def _history(moved: pl.DataFrame, cause: pl.Expr) -> pl.DataFrame:
    arrays = ["vins", "price_cents", "lease_cents", "loan_cents"]
    points = moved.select(
        c(arrays[1:]).cast(pl.String).fill_null("NULL"),
        vins='"' + c("vin") + '"',
        vin_ending=c("vin").str.tail(VIN_ENDING),
        cause=cause,
    )
    return (
        points.group_by("vin_ending", "cause")
        .agg(arrays)
        .with_columns(("{" + c(name).list.join(",") + "}").alias(name) for name in arrays)
    )
