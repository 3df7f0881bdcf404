"""Reads and saves dealers."""

import pickle
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from forecourt import exact_json
from forecourt.access import Caller, DealerIds
from forecourt.db import Connection, Row
from forecourt.dealers import sql
from forecourt.dealers.models import MAX_FEED_IDS, Dealer, DealerSettings
from forecourt.errors import Conflict, Forbidden, NotFound
from forecourt.queue import Outgoing, publish
from forecourt.web import Page, PageRequest

DEALER_CHANGED = "dealer_changed"
"""A topic whose key is the dealer's id."""


async def get_many(conn: Connection, ids: Iterable[str]) -> dict[str, Dealer]:
    return {row["id"]: _dealer(row) for row in await conn.fetch(sql.GET, list(set(ids)))}


async def get_all(conn: Connection) -> dict[str, Dealer]:
    return {row["id"]: _dealer(row) for row in await conn.fetch(sql.ALL)}


async def get(conn: Connection, dealer_id: str) -> Dealer:
    if not (dealer := (await get_many(conn, [dealer_id])).get(dealer_id)):
        raise NotFound(f"There is no dealer {dealer_id}")
    return dealer


async def lock(conn: Connection, dealer_id: str) -> Dealer:
    """Read a dealer, and keep others from saving it until the transaction ends."""
    await conn.execute(sql.LOCK_DEALERS)
    return await get(conn, dealer_id)


async def create(conn: Connection, dealer_id: str, settings: DealerSettings) -> Dealer:
    await conn.execute(sql.LOCK_DEALERS)
    if await get_many(conn, [dealer_id]):
        raise Conflict("There is already a dealer with this id. Choose another.", field="id")
    return await save(conn, dealer_id, settings)


def check_scope(caller: Caller, dealer_id: str) -> None:
    if not caller.sees(dealer_id):
        raise NotFound(f"There is no dealer {dealer_id}")


async def list_dealers(
    conn: Connection, scope: DealerIds, paging: PageRequest, ready: bool | None = None, q: str | None = None
) -> Page[Dealer]:
    found = {row["id"]: _dealer(row) for row in await conn.fetch(sql.SEARCH, scope, q)}
    wanted = sorted(dealer_id for dealer_id, dealer in found.items() if ready in (None, dealer.ready))
    following = wanted[bisect_right(wanted, paging.after(str) or "") :]
    return paging.page(len(wanted), following, found.__getitem__, lambda dealer_id: dealer_id)


async def put(conn: Connection, caller: Caller, dealer_id: str, settings: DealerSettings) -> Dealer:
    """Save settings that may have come from a GET, with what it derived."""
    await conn.execute(sql.LOCK_DEALERS)
    if saved := (await get_many(conn, [dealer_id])).get(dealer_id):
        settings = saved.without_derived_zone(settings)
    return await save_as(conn, caller, dealer_id, settings)


async def save_as(conn: Connection, caller: Caller, dealer_id: str, settings: DealerSettings) -> Dealer:
    """Save within the caller's scope. A new feed id would give a dealer any feed that comes under that name."""
    check_scope(caller, dealer_id)
    if caller.is_scoped:
        await conn.execute(sql.LOCK_DEALERS)
        before = (await get_many(conn, [dealer_id])).get(dealer_id)
        if _names(dealer_id, settings) - _names(dealer_id, before):
            raise Forbidden("Only a key or user for the whole store can add a feed id", field="feedIds")
    return await save(conn, dealer_id, settings)


async def save(conn: Connection, dealer_id: str, settings: DealerSettings) -> Dealer:
    """Create or replace a dealer, in the caller's transaction."""
    await conn.execute(sql.LOCK_DEALERS)
    if clash := (await name_clashes(conn, {dealer_id: settings})).get(dealer_id):
        raise clash
    if route := settings.lead_delivery:
        saved = (await get_many(conn, [dealer_id])).get(dealer_id)
        route = route.with_saved_secrets(saved.lead_delivery if saved else None)
        settings = settings.model_copy(update={"lead_delivery": route})
    await write(conn, {dealer_id: settings})
    return Dealer(id=dealer_id, **dict(settings))


async def name_clashes(conn: Connection, dealers: Mapping[str, DealerSettings]) -> dict[str, Conflict]:
    """Find ids and feed ids that another dealer has, in any letter case. Of two new dealers, the first wins."""
    wanted = {dealer_id: _names(dealer_id, settings) for dealer_id, settings in dealers.items()}
    owners, clashes = defaultdict(set), {}
    for name, owner in await conn.fetch(sql.OWNERS_OF_NAMES, list(set().union(*wanted.values()))):
        owners[name].add(owner)
    for dealer_id, names in wanted.items():
        if taken := min((name for name in names if owners[name] - {dealer_id}), default=None):
            field = "id" if taken == dealer_id.casefold() else "feedIds"
            clashes[dealer_id] = Conflict(
                f"Feeds already know another dealer as {taken}. Use another name.", field=field
            )
        else:
            for name in names:
                owners[name].add(dealer_id)
    return clashes


async def write(conn: Connection, dealers: Mapping[str, DealerSettings]) -> None:
    """Save dealers that have no `name_clashes`."""
    if changed := [row["id"] for row in await conn.fetch(sql.SAVE, dict(dealers))]:
        claims = {name.casefold(): dealer_id for dealer_id in changed for name in dealers[dealer_id].feed_ids}
        await conn.execute(sql.FORGET_MERGED, changed)
        await conn.execute(sql.DELETE_FEED_IDS, changed)
        await conn.execute(sql.INSERT_FEED_IDS, list(claims), list(claims.values()))
        await publish(conn, [Outgoing(DEALER_CHANGED, dealer_id) for dealer_id in changed])


def merged_feed_ids(mistaken: Dealer, kept: Dealer) -> list[str]:
    """Return the feed ids that `kept` has once it replaces `mistaken`."""
    names = {name.casefold(): name for name in (*kept.feed_ids, mistaken.id, *mistaken.feed_ids)}
    if len(names) > MAX_FEED_IDS:
        raise Conflict(
            f"A dealer may have {MAX_FEED_IDS} names in feeds, and these have {len(names)}. Remove some."
        )
    return list(names.values())


async def replace(conn: Connection, dealer_id: str, into: str) -> None:
    """Delete a dealer whose records have moved, and make its id and feed ids name the other."""
    mistaken, kept = await lock(conn, dealer_id), await get(conn, into)
    await conn.execute(sql.REPLACE, dealer_id, into)
    await save(conn, into, kept.settings().model_copy(update={"feed_ids": merged_feed_ids(mistaken, kept)}))
    await publish(conn, [Outgoing(DEALER_CHANGED, into)])


async def successors(conn: Connection, ids: Iterable[str]) -> dict[str, str]:
    """Map each of these ids whose dealer was merged to the dealer that replaced it."""
    return dict(map(tuple, await conn.fetch(sql.MERGED, list(ids))))


def _names(dealer_id: str, settings: DealerSettings | None) -> set[str]:
    return {name.casefold() for name in (dealer_id, *(settings.feed_ids if settings else ()))}


def _dealer(row: Row) -> Dealer:
    dealer: Dealer = pickle.loads(_checked(row["id"], row["settings"]))
    return dealer


@lru_cache(maxsize=2048)
def _checked(dealer_id: str, settings: str) -> bytes:
    """Check a dealer's settings once, since every quote reads them. It is kept as bytes, which no caller can change."""
    return pickle.dumps(Dealer.model_validate({**exact_json.decode(settings), "id": dealer_id}))
