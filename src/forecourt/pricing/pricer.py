"""Finds the rate card for any number of cars, from stored programs, publications and cached API answers."""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import polars as pl

from forecourt.db import Connection, Row
from forecourt.pricing import sql
from forecourt.pricing.api.keys import DELIVERY_MILES, cached_answers, keys_for
from forecourt.pricing.cards import Card
from forecourt.pricing.models import Answer, Sheet
from forecourt.pricing.precedence import Criteria, Layer, Merge
from forecourt.pricing.programs.catalog import (
    Catalog,
    CatalogEntry,
    catalogs,
    load_contents,
    published_catalog,
)
from forecourt.settings import ApiSource, Pricing, ProgramSource

# Cars that agree on these get the same card.
CLASS_SCHEMA: dict[str, pl.DataType] = {
    "make": pl.String(),
    "model": pl.String(),
    "trim": pl.String(),
    "year": pl.Int64(),
    "model_code": pl.String(),
    "condition": pl.String(),
    "certification_tier": pl.String(),
    "region": pl.String(),
    "mileage": pl.Int64(),
}

Cause = Literal["noSource", "noModelCode", "noProgram", "ambiguousMatch", "noSheet", "pending"]
Car = Mapping[str, Any]


class CardMatch(NamedTuple):
    card_id: int | None = None
    cause: Cause | None = None
    """Why there is no card."""
    stale: bool = False


_MATCH_SCHEMA = {"card_id": pl.Int64(), "cause": pl.String(), "stale": pl.Boolean()}


class _Inputs(NamedTuple):
    """Where one class of car gets its sheets."""

    entries: tuple[CatalogEntry, ...]
    """Publications first, newest first."""
    api: ApiSource | None
    keys: list[str]
    cause: Cause
    """Why it has no card, if none of these has a sheet for its kind."""


_Origin = CatalogEntry | tuple[str, ...]
"""A program, or the texts of an API's answers."""
_Selection = tuple[_Origin, tuple[int, ...], tuple[int, ...]]
"""An origin, with the places of its `Layer.sheets` and `Layer.in_scope`."""


@dataclass
class Pricer:
    settings: Pricing
    catalogs: dict[str, Catalog]
    published: Catalog
    horizon: date
    recent_only: bool
    """Whether to ignore answers older than `max_age_hours`."""
    with_formulas: set[int] = field(default_factory=set)
    """The ids of the cards found so far that have formulas."""
    ties: set[tuple[str, ...]] = field(default_factory=set)
    """The names of programs that matched a car equally."""
    replaced: set[tuple[CatalogEntry | None, str]] = field(default_factory=set)
    """As `Merge.replaced`, for all the cars so far."""
    _answers: defaultdict[str, dict[str, Row]] = field(default_factory=lambda: defaultdict(dict))
    _cards: dict[int, tuple[_Selection, ...]] = field(default_factory=dict)
    """What each is made from: an API may give every key its own card, and they would not all fit in memory."""
    _selections: dict[tuple[_Origin, Criteria], _Selection] = field(default_factory=dict)
    _card_ids: dict[tuple[_Selection, ...], int | None] = field(default_factory=dict)

    @classmethod
    async def load(cls, conn: Connection, settings: Pricing, *, recent_only: bool = False) -> "Pricer":
        return cls(settings, await catalogs(conn, settings), *await published_catalog(conn), recent_only)

    @cached_property
    def mileage_edges(self) -> list[int]:
        """The first mileage of each band. Every program treats the cars within one band alike."""
        entries = (entry for each in (self.published, *self.catalogs.values()) for entry in each.entries)
        return sorted({0, *(edge for entry in entries for edge in entry.mileage_edges)})

    async def find_cards(self, conn: Connection, cars: pl.DataFrame) -> pl.DataFrame:
        """Add the columns of `CardMatch` to cars that have the columns of `CLASS_SCHEMA`."""
        keys = classes_of(cars, self.settings, self.mileage_edges).with_columns(self._names_that_matter())
        classes = keys.unique()
        facts = classes.to_dicts()
        inputs = await asyncio.to_thread(lambda: [self._inputs(car) for car in facts])
        await self._load_sheets(conn, inputs)
        found = await asyncio.to_thread(lambda: list(map(self._find, facts, inputs)))
        classes = classes.hstack(pl.DataFrame(found, schema=_MATCH_SCHEMA, orient="row"))
        per_car = keys.join(
            classes, on=list(CLASS_SCHEMA), how="left", nulls_equal=True, maintain_order="left"
        )
        return cars.with_columns(per_car.select(list(_MATCH_SCHEMA)))

    async def trace(self, conn: Connection, car: Car) -> tuple[CardMatch, Merge]:
        """Find one car's card, and where each of its sheets comes from."""
        facts = classes_of(pl.DataFrame([car], schema=CLASS_SCHEMA), self.settings, self.mileage_edges).row(
            0, named=True
        )
        await self._load_sheets(conn, [inputs := self._inputs(facts)])
        return self._find(facts, inputs), self._merge(self._select(self._origins(inputs) or [], facts))

    def cards(self, ids: Iterable[int]) -> Iterator[Card]:
        """Return cards that `find_cards` has found, by id."""
        return (self._merge(self._cards[card_id]).card() for card_id in ids)

    def fitted(self) -> dict[CatalogEntry, set[int]]:
        """Map each program that has matched a car so far to the places of its sheets that fit one."""
        found: defaultdict[CatalogEntry, set[int]] = defaultdict(set)
        for origin, places, _ in self._selections.values():
            if isinstance(origin, CatalogEntry):
                found[origin].update(places)
        return found

    def _names_that_matter(self) -> list[pl.Expr]:
        """Blank the model and trim of cars that have a code, unless a general program asks. It leaves fewer classes."""
        general = (
            entry for each in (self.published, *self.catalogs.values()) for entry in each.with_code("")
        )
        unused = {"model", "trim"}.difference(*(entry.match for entry in general))
        return [pl.when(pl.col("model_code").is_null()).then(name) for name in unused]

    def _inputs(self, car: Car) -> _Inputs:
        serving = [source for source in self.settings.sources if source.serves(car["make"], car["condition"])]
        folders = [self.catalogs[source.name] for source in serving if isinstance(source, ProgramSource)]
        api = serving[0] if serving and isinstance(serving[0], ApiSource) else None
        keys, own = keys_for(api, car) if api else [], folders[0] if folders and not api else None
        cause: Cause = "noProgram" if car["model_code"] or keys else "noModelCode"
        if not serving and not self.published.entries:
            cause = "noSource"
        if code := car["model_code"]:
            models, published = own.with_code(code) if own else [], self.published.with_code(code)
        else:
            closest = own.closest(car) if own else [], self.published.closest(car)
            models, matched = map(self._without_ties, closest)
            codes = sorted({entry.code for entry in (*models, *matched)})
            published = [entry for each in codes for entry in self.published.with_code(each)]
            cause = "ambiguousMatch" if (models, matched) != closest else cause
        published = sorted([*published, *self.published.general(car)], key=lambda e: -(e.publication or 0))
        general = [entry for catalog in folders for entry in catalog.general(car)]
        return _Inputs(tuple(dict.fromkeys([*published, *models, *general])), api, keys, cause)

    def _without_ties(self, closest: list[CatalogEntry]) -> list[CatalogEntry]:
        """Drop and record programs for different models that match equally. A later publication settles a tie."""
        found: list[CatalogEntry] = []
        for lender in dict.fromkeys(entry.lender for entry in closest):
            own = [entry for entry in closest if entry.lender == lender]
            latest = max(entry.publication or 0 for entry in own)
            tied = [entry for entry in own if (entry.publication or 0) == latest]
            if len(tied) > 1:
                self.ties.add(tuple(f"{e.model_code} in {e.path}" if e.publication else e.path for e in tied))
            else:
                found += own
        return closest if len(found) == len(closest) else found

    async def _load_sheets(self, conn: Connection, inputs: list[_Inputs]) -> None:
        await load_contents(conn, {entry for each in inputs for entry in each.entries})
        api_keys: dict[str, tuple[ApiSource, set[str]]] = {}
        for each in inputs:
            if each.api:
                api_keys.setdefault(each.api.name, (each.api, set()))[1].update(each.keys)
        for name, (api, keys) in api_keys.items():
            rows = await cached_answers(
                conn, api, keys - self._answers[name].keys(), recent_only=self.recent_only
            )
            self._answers[name].update((row["key"], row) for row in rows)

    def _origins(self, inputs: _Inputs) -> list[_Origin] | None:
        """List a car's origins, or return None while its API has yet to answer."""
        if not inputs.api:
            return list(inputs.entries)
        known = self._answers[inputs.api.name]
        if not all(key in known for key in inputs.keys):
            return None
        return [*inputs.entries, tuple(known[key]["answer"] for key in inputs.keys)]

    def _find(self, car: Car, inputs: _Inputs) -> CardMatch:
        if (origins := self._origins(inputs)) is None:
            return CardMatch(cause="pending")
        stale = bool(inputs.api and any(self._answers[inputs.api.name][key]["error"] for key in inputs.keys))
        if (selections := self._select(origins, car)) not in self._card_ids:
            self._card_ids[selections] = self._add_card(selections)
        if (card_id := self._card_ids[selections]) is not None:
            return CardMatch(card_id, stale=stale)
        has_sheets = inputs.cause != "ambiguousMatch" and any(_is_for(origin, car) for origin in origins)
        return CardMatch(cause="noSheet" if has_sheets else inputs.cause, stale=stale)

    def _select(self, origins: list[_Origin], car: Car) -> tuple[_Selection, ...]:
        """Select the sheets that concern the car. Each origin is searched once for each kind of car."""
        criteria, selections = Criteria(*(car[name] for name in Criteria._fields)), []
        for origin in origins:
            banded = criteria
            if isinstance(origin, CatalogEntry) and criteria.mileage:
                edges = [0, *origin.mileage_edges]
                banded = criteria._replace(mileage=edges[bisect_right(edges, criteria.mileage) - 1])
            if (origin, banded) not in self._selections:
                self._selections[origin, banded] = _selection(origin, banded)
            selections.append(self._selections[origin, banded])
        return tuple(each for each in selections if each[1] or each[2])

    def _merge(self, selections: Iterable[_Selection]) -> Merge:
        layers = []
        for origin, fitting, in_scope in selections:
            sheets, entry = _sheets_of(origin), origin if isinstance(origin, CatalogEntry) else None
            layers.append(Layer(entry, [sheets[at] for at in fitting], [sheets[at] for at in in_scope]))
        return Merge(layers, self.horizon)

    def _add_card(self, selections: tuple[_Selection, ...]) -> int | None:
        merge = self._merge(selections)
        self.replaced |= merge.replaced
        if not merge.windows:
            return None
        card = merge.card()
        self._cards[card.id] = selections
        if any(sheet.formulas.by_target() for sheet in card.sheets):
            self.with_formulas.add(card.id)
        return card.id


def classes_of(cars: pl.DataFrame, settings: Pricing, mileage_edges: Sequence[int] = (0,)) -> pl.DataFrame:
    """Return each car's class. Its mileage is rounded down to its band, unless an API needs it exactly."""
    is_new, edges = pl.col("condition") == "new", pl.lit(pl.Series(mileage_edges, dtype=pl.Int64))
    mileage = pl.col("mileage").fill_null(pl.when(is_new).then(0))
    keyed = pl.col("condition").is_in(
        pl.Series(settings.conditions_keyed_by_mileage, dtype=pl.String).implode()
    )
    exact = mileage.is_null() | keyed & ~(is_new & (mileage <= DELIVERY_MILES))
    band = edges.gather(edges.search_sorted(mileage.fill_null(0), side="right") - 1)
    return cars.select(list(CLASS_SCHEMA)).with_columns(mileage=pl.when(exact).then(mileage).otherwise(band))


def _selection(origin: _Origin, criteria: Criteria) -> _Selection:
    sheets = list(enumerate(_sheets_of(origin)))
    in_scope = []
    if isinstance(origin, CatalogEntry) and origin.publication:
        in_scope = [at for at, sheet in sheets if criteria.are_in_scope(sheet, any_year=not origin.code)]
    return origin, tuple(at for at, sheet in sheets if criteria.fit(sheet)), tuple(in_scope)


def _sheets_of(origin: _Origin) -> list[Sheet]:
    if isinstance(origin, CatalogEntry):
        return origin.program.sheets if origin.program else []
    return [sheet for text in origin for sheet in _sheets_in(text)]


def _is_for(origin: _Origin, car: Car) -> bool:
    """Check whether an origin has sheets for the car's model or, if it is general, for the car's condition."""
    if not isinstance(origin, CatalogEntry):
        return bool(_sheets_of(origin))
    return not origin.withdrawn and any(
        origin.code or s.condition == car["condition"] for s in _sheets_of(origin)
    )


async def sources_state(conn: Connection, settings: Pricing) -> str:
    """Return a fingerprint of the sources. While it is unchanged, every car gets the same card."""
    return f"{settings.sources_hash} {await conn.fetchval(sql.SOURCES_STATE)}"


@lru_cache(maxsize=256)
def _sheets_in(answer: str) -> list[Sheet]:
    return Answer.model_validate_json(answer).sheets
