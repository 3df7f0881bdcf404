from forecourt.inventory import DETAILS

# $1 is the snapshot that the reader last read under. A restored backup brings another cluster's transaction ids,
# which are left out until this cluster has passed them.
_UNSEEN = """
FROM search.changes
WHERE xid >= pg_snapshot_xmin($1::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot())
    AND (kind = 'pruned' OR NOT pg_visible_in_snapshot(xid, $1::text::pg_snapshot))
"""

# After a failover to a replica that was behind, the ids have gone back.
STANDING = f"""
SELECT pg_current_snapshot()::text AS snapshot, (extract(epoch FROM now()) * 1000)::bigint AS now,
    pg_snapshot_xmax(pg_current_snapshot()) < pg_snapshot_xmax($1::text::pg_snapshot) AS went_back,
    EXISTS (SELECT {_UNSEEN}) AS has_changes
"""

CHANGES = f"SELECT kind, vins {_UNSEEN}"

# Only rows that every snapshot from now on can see, so that a reader who has read it all again is past the mark.
PRUNE = """
WITH pruned AS (
    DELETE FROM search.changes
    WHERE xid < pg_snapshot_xmin(pg_current_snapshot()) AND (at < now() - $1::interval OR kind = 'pruned')
    RETURNING xid
)
INSERT INTO search.changes (xid, kind) SELECT xid, 'pruned' FROM pruned ORDER BY xid DESC LIMIT 1
"""

_HELD_UNTIL = (
    "(extract(epoch FROM least(coalesce(until, 'epoch'), '9999-01-01')) * 1000)::bigint AS held_until"
)

# The columns of `segment.SCHEMA`.
_CARS = f"""
SELECT vin, dealer_id, year, make, model, trim, condition, mileage, currency, price_cents, msrp_cents,
    date 'epoch' - in_stock_since AS days_at_epoch,
    make_key, model_key, body_kind, drive_kind, fuel_kind, color_kind, words,
    card_id, formula_results, revision, stale::text, {_HELD_UNTIL}
FROM inventory.vehicles LEFT JOIN inventory.holds USING (vin) WHERE listed AND NOT pending
"""

# By the pages of the table, so that each part is one quick scan. It starts at $1, and stops before $2.
CARS_ON_PAGES = f"{_CARS} AND vehicles.ctid >= $1::text::tid AND vehicles.ctid < $2::text::tid"
PAGES = "SELECT pg_relation_size('inventory.vehicles') / current_setting('block_size')::int"

# One string, because COPY takes its arguments as literals, and a long array is slow to write as one.
CARS_BY_VIN = f"{_CARS} AND vin IN (SELECT string_to_table($1::text, chr(31)))"

HOLDS = f"SELECT vin, {_HELD_UNTIL} FROM unnest($1::text[]) wanted(vin) LEFT JOIN inventory.holds USING (vin)"

DESCRIPTIONS = f"""
SELECT revision, {DETAILS}, vin, dealer_id, year, make, model, trim, model_code, condition,
    certification_tier, mileage, (price_cents * 0.01)::text AS price, (msrp_cents * 0.01)::text AS msrp, currency
FROM inventory.vehicles JOIN inventory.details USING (vin) WHERE vin = ANY($1)
"""

FORGET_UNFED_INDEXES = "DELETE FROM inventory.search_indexes WHERE read_at < now() - $1::interval"
DROP_STRAY_CHANGES = (
    "DELETE FROM inventory.search_outbox WHERE index_name NOT IN (SELECT name FROM inventory.search_indexes)"
)
