from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated
from urllib.parse import quote
from uuid import UUID

from fastapi import Response
from pydantic import Field

from forecourt.console import charts, sql
from forecourt.console.filters import dealer_names
from forecourt.console.formatting import counted
from forecourt.console.routing import Operating, ReadingSales, Selling, page_router
from forecourt.dealers import read_value
from forecourt.deals import OfferedPayment, Terms
from forecourt.inventory import PricePoint, Status, Vin, explanations, listing
from forecourt.orders import CartRecipient, CartRequest, OrderFilter, carts, itemize, mail, queries
from forecourt.orders.outcomes import service as outcomes
from forecourt.search import patterns_of
from forecourt.values import Condition, Model, format_money
from forecourt.web import PageRequest

router = page_router("/inventory")

MAX_COUNTED = 10_000
SERIES = {"price": "Price", "lowest_lease": "Lowest lease payment", "lowest_loan": "Lowest loan payment"}

Grid = dict[tuple[str, int | None, int | None], dict[int | None, OfferedPayment]]


class CarFilter(Model):
    q: Annotated[str, Field(max_length=200)] = ""
    dealer_id: str | None = None
    condition: Condition | None = None
    status: Status | None = None


class NewCart(Model):
    cart: UUID | None = None


@router.get("")
async def cars_page(visit: ReadingSales) -> Response:
    """List cars of every status, unlike a shopper's search."""
    wanted, paging = visit.filters(CarFilter), visit.paging
    # A fragment has only letters, digits and spaces, so nothing in it is special to a pattern.
    words = patterns_of(wanted.q)
    regexes = ["|".join(each.regex for each in choices) for choices in words]
    likes = [f"%{first.text}%" for first, *others in words if all(first.text in each.text for each in others)]
    filters = wanted.dealer_id, wanted.condition, wanted.status, regexes, likes
    rows = await visit.fetch(sql.CARS, *filters, paging.after(str) or "", paging.rows_wanted)
    ((total,),) = await visit.fetch(sql.COUNT_CARS, *filters, MAX_COUNTED)
    page = paging.page(total, rows, dict, lambda row: row["vin"])
    return visit.render(
        "inventory/cars.html", page=page, max_counted=MAX_COUNTED, dealers=await dealer_names(visit)
    )


@router.get("/cars/{vin}")
async def car_page(vin: Vin, visit: ReadingSales) -> Response:
    cart_id = visit.filters(NewCart).cart if visit.operates else None
    terms = visit.filters(Terms) if "product" in visit.query else None
    async with visit.db.connection() as conn:
        found = await listing(conn, vin, visit.caller)
        why = await explanations.explain(conn, visit.settings.pricing, vin, visit.caller, terms)
        history = await explanations.price_history(conn, vin, visit.caller, PageRequest(limit=200))
        open_carts = await carts.count_open(conn, vin, visit.caller)
        of_car = await queries.list_orders(
            conn, visit.settings, OrderFilter(q=vin), PageRequest(), visit.caller
        )
        cart = await carts.get(conn, visit.settings.http, cart_id, visit.caller) if cart_id else None
    offers = [offer for offer in found.grid() if offer.monthly_payment]
    return visit.render(
        "inventory/car.html",
        car=found.vehicle,
        dealer=found.dealer,
        why=why,
        has_deposit=bool(await visit.fetch(sql.DEPOSIT, vin)),
        sections=itemize(why.quote) if why.quote else [],
        new_cart=cart,
        buyers={
            order.order_id: f"{order.consumer_info.full_name}, {order.order_id}"
            for order in of_car.items
            if order.vin == vin and order.consumer_info
        },
        open_carts=open_carts,
        grid=_grid(offers),
        tiers=sorted({offer.credit_tier or 0 for offer in offers}),
        history=history.items,
        series=_series(history.items),
    )


@router.post("/cars/{vin}/sold")
async def mark_sold(vin: Vin, visit: Selling) -> Response:
    async with visit.db.transaction() as conn:
        await outcomes.sell_car(
            conn, visit.settings, vin, visit.text("orderId").strip() or None, visit.caller
        )
    return visit.done(f"Marked {vin} as sold")


@router.post("/cars/{vin}/relist")
async def relist(vin: Vin, visit: Operating) -> Response:
    async with visit.db.transaction() as conn:
        await outcomes.relist_car(conn, visit.settings, vin, visit.caller)
    return visit.done(f"Relisted {vin}")


@router.post("/cars/{vin}/carts")
async def create_cart(vin: Vin, visit: Operating) -> Response:
    price, down, value, payoff = (
        read_value("docFee", text, field) if (text := visit.text(field).strip()) else None
        for field in ("price", "cashDown", "tradeIn.value", "tradeIn.payoff")
    )
    trade_in = {"value": value or "0", "payoff": payoff or "0"} if value or payoff else None
    request = visit.filled(
        CartRequest, vin=vin, price=price, cashDown=down or 0, tradeIn=trade_in, addOns=visit.texts("addOns")
    )
    to = visit.filled(CartRecipient) if visit.text("email").strip() else None
    async with visit.db.transaction() as conn:
        cart = await carts.create(conn, visit.settings, request, visit.caller)
        if to:
            await mail.send_cart(conn, cart, to)
    made = f"Made a cart of {vin} at {format_money(cart.quote.price, cart.quote.currency)}"
    page = f"/console/inventory/cars/{quote(vin, safe='')}?cart={cart.cart_id}"
    return visit.done(f"{made}, and e-mailed it" if to else made, page)


@router.post("/cars/{vin}/end-carts")
async def end_carts(vin: Vin, visit: Operating) -> Response:
    async with visit.db.transaction() as conn:
        count = await carts.end_open(conn, vin, visit.caller)
    return visit.done(f"Ended {counted(count, 'open cart')} of {vin}")


def _grid(offers: list[OfferedPayment]) -> Grid:
    """Group offers into a row for each product, term and annual miles, with an offer for each credit tier."""
    rows: Grid = {}
    for offer in offers:
        rows.setdefault((offer.product, offer.term, offer.annual_miles), {})[offer.credit_tier] = offer
    return dict(sorted(rows.items(), key=lambda row: [part or 0 for part in row[0]]))


def _series(newest_first: list[PricePoint]) -> dict[str, charts.Steps]:
    found = {}
    for name, title in SERIES.items():
        changes: list[tuple[datetime, Decimal]] = [
            (point.at, value) for point in reversed(newest_first) if (value := getattr(point, name))
        ]
        if changes and getattr(newest_first[0], name):
            found[title] = charts.steps(changes, datetime.now(UTC))
    return found
