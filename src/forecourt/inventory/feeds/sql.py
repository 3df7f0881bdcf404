from collections.abc import Sequence

from forecourt.access import in_scope
from forecourt.inventory.models import Details

VEHICLE_COLUMNS = [
    "dealer_id",
    "year",
    "make",
    "model",
    "trim",
    "model_code",
    "condition",
    "certification_tier",
    "mileage",
    "price_cents",
    "msrp_cents",
    "currency",
]
DETAIL_COLUMNS = list(Details.model_fields)

# The size of `photos` tells whether there are any, without fetching them from TOAST storage.
_STOCK = """
SELECT vin, dealer_id AS owner, listed::text, (status = 'reserved')::text AS held,
    (status = 'sold')::text AS sold_here, revision,
    stock_number AS old_stock_number, digest AS old_digest,
    price_cents AS old_price_cents, currency AS old_currency, condition AS old_condition,
    (msrp_cents IS NOT NULL)::text AS had_msrp,
    (octet_length(photos) > 0)::text AS had_photos,
    doubtful_vin::text AS old_doubtful_vin
FROM inventory.stock JOIN inventory.details USING (vin)
"""
STOCK_OF_DEALERS = f"{_STOCK} WHERE listed AND dealer_id = ANY($1::text[])"
# One string, because COPY takes its arguments as literals, and a long array is slow to write as one.
STOCK_BY_VIN = f"{_STOCK} WHERE vin IN (SELECT string_to_table($1::text, ' '))"

TITLES = "SELECT vin, concat_ws(' ', year, make, model, trim) FROM inventory.vehicles WHERE vin = ANY($1)"

# It logs the removals itself, which a trigger would do a row at a time. A sold car stays sold.
UNLIST_CARS = """
WITH removed AS (
    UPDATE inventory.vehicles SET listed = false, revision = revision + 1 WHERE vin = ANY($1) RETURNING vin, dealer_id
)
INSERT INTO inventory.status_changes (vin, dealer_id, status)
SELECT vin, dealer_id, 'removed' FROM removed WHERE NOT EXISTS (SELECT FROM inventory.sales WHERE vin = removed.vin)
"""

# The sale stays on record, as one that has ended. Deleting it would say that it fell through.
RESTOCK_CARS = """
WITH ended AS (UPDATE inventory.holds SET until = now() WHERE vin = ANY($1) AND state = 'sold')
UPDATE inventory.vehicles SET listed_on = DEFAULT WHERE vin = ANY($1)
"""


def stage(table: str, columns: Sequence[str]) -> str:
    return f"""
    CREATE TEMPORARY TABLE new_{table} ON COMMIT DROP AS
    SELECT {", ".join(columns)} FROM inventory.{table} WITH NO DATA
    """


def update_from_stage(table: str, columns: Sequence[str]) -> str:
    changes = ", ".join(f"{column} = n.{column}" for column in columns if column != "vin")
    if "listed" in columns:  # A car that returns to stock counts its days anew.
        changes += (
            ", listed_on = CASE WHEN t.listed THEN t.listed_on ELSE (now() AT TIME ZONE 'UTC')::date END"
        )
    return f"ANALYZE new_{table} (vin); UPDATE inventory.{table} t SET {changes} FROM new_{table} n WHERE t.vin = n.vin"


# Autovacuum would get there in a minute, and until then every search would be planned for the old stock.
# A small sample serves until it comes.
ANALYZE = """
SET LOCAL default_statistics_target = 10;
ANALYZE (SKIP_LOCKED) inventory.vehicles (
    dealer_id, listed, pending, card_id, condition, currency, make_key, model_key, year, price_cents, body_kind
), inventory.details (digest)
"""

INSERT_IMPORT = """
INSERT INTO inventory.imports (source, feed, dealer_id, refusal, summary, rejected, dealer_ids)
VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id
"""
RECORD_OPEN_END = "UPDATE inventory.imports SET end_key = $2, file_bytes = $3 WHERE id = $1"

_RECORD_COLUMNS = "id, at, source, feed, dealer_id, refusal, summary"
_VISIBLE_IMPORT = f"({in_scope('$1')} OR dealer_ids <@ $1)"
_IMPORTS = f"FROM inventory.imports WHERE {_VISIBLE_IMPORT} AND ($2::text IS NULL OR feed = $2)"
LIST_IMPORTS = (
    f"SELECT {_RECORD_COLUMNS} {_IMPORTS} AND ($3::bigint IS NULL OR id < $3) ORDER BY id DESC LIMIT $4"
)
COUNT_IMPORTS = f"SELECT count(*) {_IMPORTS}"
GET_IMPORT = f"SELECT {_RECORD_COLUMNS}, rejected FROM inventory.imports WHERE {_VISIBLE_IMPORT} AND id = $2"
LAST_IMPORTS = f"""
SELECT {_RECORD_COLUMNS} FROM unnest($2::text[]) f(name), LATERAL (
    SELECT * FROM inventory.imports WHERE feed = f.name ORDER BY id DESC LIMIT 1
) i WHERE {_VISIBLE_IMPORT}
"""
DELETE_OLD_IMPORTS = "DELETE FROM inventory.imports WHERE at < now() - make_interval(days => $1)"

GET_PARSED_FEED = "SELECT parsed FROM inventory.parsed_feeds WHERE fingerprint = $1"
SAVE_PARSED_FEED = """
WITH earlier AS (DELETE FROM inventory.parsed_feeds WHERE dealer_ids && $2 AND fingerprint <> $1)
INSERT INTO inventory.parsed_feeds (fingerprint, dealer_ids, parsed) VALUES ($1, $2, $3)
ON CONFLICT (fingerprint) DO UPDATE SET dealer_ids = excluded.dealer_ids, parsed = excluded.parsed, at = now()
"""
DELETE_OLD_PARSED_FEEDS = "DELETE FROM inventory.parsed_feeds WHERE at < now() - interval '7 days'"

# Not a row lock, since the feed may not exist yet.
LOCK_FEED = "SELECT pg_advisory_xact_lock(hashtext('forecourt feed'), hashtext($1))"

# $5 is the caller's scope.
SAVE_FEED = """
INSERT INTO inventory.feeds AS f (name, dealer_id, settings, due_at)
VALUES ($1, $2, $3, CASE WHEN $4 THEN now() END)
ON CONFLICT (name) DO UPDATE
SET dealer_id = excluded.dealer_id, settings = excluded.settings, due_at = excluded.due_at,
    taken = CASE WHEN f.settings - 'everyMinutes' = excluded.settings - 'everyMinutes' THEN f.taken ELSE '{}' END
WHERE $5::text[] IS NULL OR f.dealer_id = ANY($5)
RETURNING name
"""

_FEEDS = f"FROM inventory.feeds WHERE {in_scope('$1')}"
GET_FEED = f"SELECT name, settings, due_at, taken {_FEEDS} AND name = $2"
LIST_FEEDS = (
    f"SELECT name, settings, due_at {_FEEDS} AND ($2::text IS NULL OR name > $2) ORDER BY name LIMIT $3"
)
COUNT_FEEDS = f"SELECT count(*) {_FEEDS}"
DELETE_FEED = f"DELETE {_FEEDS} AND name = $2 RETURNING name"

CLAIM_DUE_FEEDS = """
UPDATE inventory.feeds SET due_at = now() + make_interval(mins => (settings ->> 'everyMinutes')::int)
WHERE due_at <= now() OR name = $1 AND due_at IS NOT NULL
RETURNING name
"""

RESCHEDULE_SOON = """
UPDATE inventory.feeds SET due_at = least(due_at, now() + $2::float8 * interval '1 second')
WHERE name = $1 AND due_at IS NOT NULL
"""

MARK_IMPORTED = "UPDATE inventory.feeds SET taken = $2 WHERE name = $1"
