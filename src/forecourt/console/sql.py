"""Queries on the views that the feature packages publish. `$1` is always the user's scope."""

from forecourt.access import in_scope

_IN_SCOPE = in_scope("$1")
_ORDERS_IN_SCOPE = f"{_IN_SCOPE} AND ($1 IS NULL OR lead_type <> 'IMPLICIT')"

_VIN_AS_WORD = "' ' || lower(replace(vin, '-', '')) || ' '"

# A removed car is listed only when it is asked for, by its status or its VIN.
# A regex is slow to start on each row, so LIKE first rules out what it can.
_CARS = f"""
FROM inventory.stock
WHERE {_IN_SCOPE} AND ($2::text IS NULL OR dealer_id = $2) AND ($3::text IS NULL OR condition = $3)
    AND (status = $4 OR $4::text IS NULL AND (status <> 'removed' OR {_VIN_AS_WORD} ~ ANY($5::text[])))
    AND words LIKE ALL($6::text[]) AND words ~ ALL($5::text[])
"""

CARS = f"""
SELECT vin, dealer_id, status, stale, concat_ws(' ', year, make, model, trim) AS title, condition, mileage,
    price_cents / 100.0 AS price, currency
{_CARS} AND vin > $7 ORDER BY vin LIMIT $8
"""

COUNT_CARS = f"SELECT count(*) FROM (SELECT {_CARS} LIMIT $7) counted"

DEPOSIT = f"""
SELECT holder FROM inventory.reservations JOIN inventory.stock USING (vin)
WHERE {_IN_SCOPE} AND vin = $2 AND until = 'infinity'
"""


def _since(table: str, serial: str, time: str, part: str, scope: str) -> str:
    """Build a query for the times of rows since `$2`, in a table indexed by serial number but not by time.

    Probes at doubling distances from the newest row find where to start, so the cost follows the rows wanted.
    """
    return f"""
    SELECT {time} AS at FROM {table} WHERE {part} AND {scope} AND {time} >= $2 AND {serial} > coalesce((
        SELECT max(probe.{serial})
        FROM generate_series(0, 40) n, LATERAL (
            SELECT {serial}, {time} FROM {table}
            WHERE {part} AND {serial} <= (SELECT max({serial}) FROM {table} WHERE {part}) - (1::bigint << n)
            ORDER BY {serial} DESC LIMIT 1) probe
        WHERE probe.{time} < $2::timestamptz - interval '1 minute'), 0)
    """


def _count_by_interval(*times: str) -> str:
    return f"SELECT date_bin($3, at, $2) AS at, count(*) FROM ({' UNION ALL '.join(times)}) found GROUP BY 1"


ORDERS_PLACED = _count_by_interval(_since("orders.placed", "seq", "created_at", "true", _ORDERS_IN_SCOPE))

ENTRIES_STORED = _count_by_interval(
    *(
        _since("intake.stored", "seq", "stored_at", f"status = '{status}'", _IN_SCOPE)
        for status in ("Initial", "Processed", "Error")
    ),
    _since("intake.archived", "seq", "stored_at", "status = 'Processed'", _IN_SCOPE),
)

FAILURES = _count_by_interval(
    """
    SELECT at FROM delivery.failures
    WHERE at >= $2 AND ($1::text[] IS NULL OR partner = ANY(ARRAY(SELECT 'dealer:' || unnest($1))))
    """,
    f"SELECT stored_at FROM intake.blockers WHERE {_IN_SCOPE} AND stored_at >= $2",
    f"SELECT stored_at FROM pos.failures WHERE {_IN_SCOPE} AND stored_at >= $2",
)

FAILED_ORDERS = f"""
SELECT count(*), cause, min(message), CASE WHEN min(dealer_id) = max(dealer_id) THEN min(dealer_id) END
FROM orders.failures WHERE {_ORDERS_IN_SCOPE} GROUP BY cause ORDER BY 1 DESC, 3 LIMIT $2
"""

FAILED_CANCELLATIONS = f"""
SELECT count(*), min(message) FROM orders.failed_cancellations WHERE {_ORDERS_IN_SCOPE} HAVING count(*) > 0
"""

OPEN_POS_ERRORS = f"""
SELECT count(*), code, min(id) AS id, (array_agg(error ORDER BY id))[1] AS error
FROM pos.failures WHERE status = 'open' AND {_IN_SCOPE} GROUP BY code ORDER BY 1 DESC, 2
"""

PRICING_APIS = (
    "SELECT * FROM pricing.api_health WHERE $1::text[] IS NULL AND source = ANY($2) ORDER BY source"
)

# A form changes the white space around the error that it carries.
MESSAGES_FAILING_LIKE = r"""
SELECT id FROM queue.backlog
WHERE $1::text[] IS NULL AND topic = $2 AND state = $3 AND attempts > 0
    AND btrim(orders.cause_of(error), E' \t\r') = btrim(orders.cause_of($4), E' \t\r')
"""
