"""SQL for cars and their price history."""

from forecourt.inventory.models import Details

LIST_COLUMNS = ("photos", "features", "options")
LIST_SEPARATOR = "|"
"""A list is stored as its items with this between them, which no item holds. Most feeds' photos arrive so."""

DETAILS = ", ".join(
    f"string_to_array({name}, '{LIST_SEPARATOR}') AS {name}" if name in LIST_COLUMNS else name
    for name in Details.model_fields
)
"""Selects the fields of `Details` from `inventory.details`."""

VEHICLES = f"""
SELECT vin, dealer_id, status, year, make, model, trim, model_code, condition, certification_tier, mileage,
    price_cents * 0.01 AS price, msrp_cents * 0.01 AS msrp, currency, stale, card_id, formula_results,
    days_in_stock, {DETAILS}
FROM inventory.stock JOIN inventory.details USING (vin)
WHERE vin = ANY($1)
"""

VIN_ENDING = 3
"""How many of a VIN's last characters choose its rows of history."""

_POINTS = f"""
FROM inventory.price_history, array_position(vins, $1::text) car
WHERE vin_ending = right($1, {VIN_ENDING}) AND car IS NOT NULL
"""

HISTORY = f"""
SELECT at, cause, price_cents[car] * 0.01 AS price,
    lease_cents[car] * 0.01 AS lowest_lease, loan_cents[car] * 0.01 AS lowest_loan
{_POINTS} AND ($2::timestamptz IS NULL OR at < $2) ORDER BY at DESC LIMIT $3
"""

COUNT_HISTORY = f"SELECT count(*) {_POINTS}"
