"""OpenSearch asked directly, as a store would use it: with each car's payment stored for one set of terms."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp

from bench import dealer_group
from bench.load import Request
from forecourt.db import Database
from forecourt.inventory import DETAILS
from forecourt.postal_codes import miles_between
from forecourt.search.models import FACET_COLUMNS, USUAL_FACETS
from forecourt.search.opensearch.documents import LAYOUT, read_documents
from tests.stack.harness.opensearch import OpenSearch

_CARS_A_REQUEST = 5000
_FILTERS = {"make": "make", "bodyStyle": "body_kind", "condition": "condition"}
_SORTS = {"price": "price_cents", "year": "year", "mileage": "mileage"}
_DEALERS_ZIP_CODES = {key: dealer["address"]["postalCode"] for key, dealer in dealer_group.sellers().items()}
_DETAILS = (
    f"SELECT vin, to_jsonb(d)::text FROM (SELECT vin, {DETAILS} FROM inventory.details) d WHERE vin = ANY($1)"
)


@contextmanager
def running(folder: Path) -> Iterator[OpenSearch]:
    """With both compilers and a heap that holds everything, unlike the one that the tests start."""
    folder.parent.chmod(0o755)
    folder.mkdir()
    server = OpenSearch(folder, jvm_options=["-Xms2g", "-Xmx2g", "-XX:+UseG1GC"])
    server.start()
    try:
        yield server
    finally:
        server.kill()


async def fill(url: str, db: Database) -> None:
    """One shard and one segment. A document also holds the photos and description that a page shows."""
    mappings = LAYOUT["mappings"] | {"dynamic": False}
    settings = LAYOUT["settings"] | {"refresh_interval": -1, "requests.cache.enable": False}
    vins = [row["vin"] for row in await db.fetch("SELECT vin FROM inventory.vehicles")]
    async with aiohttp.ClientSession(url, raise_for_status=True, timeout=aiohttp.ClientTimeout()) as client:
        await client.put("/cars", json={"settings": settings, "mappings": mappings})
        for start in range(0, len(vins), _CARS_A_REQUEST):
            async with db.transaction() as conn:
                documents = await read_documents(conn, part := vins[start : start + _CARS_A_REQUEST])
                details = dict(await conn.fetch(_DETAILS, part))
            lines = (f'{{"index":{{}}}}\n{documents[vin][:-1]},"details":{details[vin]}}}\n' for vin in part)
            headers = {"content-type": "application/x-ndjson"}
            async with client.post(
                "/cars/_bulk?filter_path=errors", data="".join(lines), headers=headers
            ) as reply:
                assert not (await reply.json())["errors"]
        await client.post("/cars/_forcemerge?max_num_segments=1")
        await client.post("/cars/_refresh")


def _dealers_within(radius: int, zip_code: str) -> list[str]:
    """The documents have no position, so the client finds the dealers."""
    miles = {key: miles_between(zip_code, place) for key, place in _DEALERS_ZIP_CODES.items()}
    return [key for key, distance in miles.items() if distance is not None and distance <= radius]


def _word(word: str) -> dict:
    return {"fuzzy" if word in dealer_group.TYPOS else "prefix": {"words": word}}


def request_for(query: dict) -> Request:
    """The same search, but that the term, tier, cash down, trade-in and ZIP code change no payment."""
    for phrase, filters in dealer_group.PHRASES.items():
        if query.get("q", "").endswith(phrase):
            query = query | filters | {"q": query["q"].removesuffix(phrase)}
    payment, sort = f"{query['product']}_payment_cents", query["sort"]
    wanted = [
        {"range": {payment: {"lte": round(query["maxMonthly"] * 100)}}},
        *({"term": {column: query[name]}} for name, column in _FILTERS.items() if name in query),
        *map(_word, query.get("q", "").split()),
        *([{"range": {"price_cents": {"lte": query["maxPrice"] * 100}}}] if "maxPrice" in query else []),
        *([{"range": {"mileage": {"lte": query["maxMileage"]}}}] if "maxMileage" in query else []),
        *([{"range": {"year": {"gte": query["minYear"]}}}] if "minYear" in query else []),
    ]
    if "radius" in query:
        wanted.append({"terms": {"dealer_id": _dealers_within(query["radius"], query["postalCode"])}})
    body = {
        "query": {"bool": {"filter": wanted}},
        "sort": [{_SORTS.get(sort.lstrip("-"), payment): "desc" if sort[0] == "-" else "asc"}, "vin"],
        "size": query["limit"],
        "track_total_hits": True,
        "aggs": {facet: {"terms": {"field": FACET_COLUMNS[facet], "size": 200}} for facet in USUAL_FACETS},
    }
    return Request("POST", "/cars/_search?request_cache=false", json.dumps(body).encode())
