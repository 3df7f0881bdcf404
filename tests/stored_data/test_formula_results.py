"""0.1.0 kept a loan factor after each APR formula's result. Its dump has no such car, so this one is made here."""

import json
from decimal import Decimal

from forecourt.db import Database, migrations
from forecourt.demo.samples import vin
from forecourt.search import Search, Searcher
from forecourt.settings import Settings
from tests.support.lot import ADMIN, sheet

LAST_OF_THE_RELEASE = "0110_operations"
SHEET = sheet(
    loanRates=[{"term": term, "creditTier": 1, "apr": "3"} for term in (48, 60)],
    formulas={"apr": "apr + 0.5", "residualValue": "msrp * residualPercent / 100"},
)
PHOTOS = ["https://photos.example.com/w_640,h_480/1.jpg", "https://photos.example.com/{2}.jpg"]
DEALER = {"name": "North", "timeZone": "UTC", "docFee": "0", "fees": [], "pricesIncludeRebates": False}
STORED = f"""
INSERT INTO dealers.dealers (id, settings) VALUES ('north', '{json.dumps(DEALER)}');
INSERT INTO pricing.cards VALUES (7, '{json.dumps({"sheets": [SHEET]})}');
INSERT INTO pricing.card_offers (
    card_id, valid_from, valid_to, credit_tier, acquisition_fee_cents, rebates_cents,
    product, term, annual_miles, rate_slot, residual_slot
)
SELECT 7, '1900-01-01', '9000-01-01', 1, 0, 0, *
FROM (VALUES ('loan', 48, 0, 1, NULL), ('loan', 60, 0, 4, NULL), ('lease', 36, 12000, NULL, 7)) offers;
INSERT INTO inventory.vehicles (
    vin, dealer_id, year, make, model, condition, price_cents, msrp_cents, currency, card_id, pending, worked
)
VALUES ('{vin(0)}', 'north', 2026, 'Acura', 'RDX', 'new', 2000000, 2300000, 'USD', 7, false,
    '{{3500000, 11, 12, 3500000, 13, 14, 1311000}}');
INSERT INTO inventory.details (vin, digest, doubtful_vin, photos) VALUES ('{vin(0)}', 0, false, ARRAY{PHOTOS});
"""


async def test_a_car_priced_by_formulas_keeps_its_payments_and_photos(new_database, monkeypatch):
    released = {
        name: path for name, path in migrations.migration_files().items() if name <= LAST_OF_THE_RELEASE
    }
    async with Database.open(await new_database("template0")) as db:
        monkeypatch.setattr(migrations, "migration_files", lambda: released)
        await migrations.migrate(db)
        await db.execute(STORED)
        monkeypatch.undo()
        await migrations.migrate(db)
        searcher = Searcher(db, Settings())
        pages = [await searcher.search(ADMIN, Search(product=product)) for product in ("lease", "loan")]
    assert [page.items[0].monthly_payment for page in pages] == [Decimal("232.78"), Decimal("363.83")]
    assert pages[0].items[0].photos == PHOTOS
