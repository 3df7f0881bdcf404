"""The cars in stock: feeds, repricing and holds."""

from forecourt.inventory.explanations import PricePoint
from forecourt.inventory.keywords import kind_of
from forecourt.inventory.models import (
    PRICES_CHANGED,
    DealerSummary,
    Details,
    PricesChanged,
    QuoteRequest,
    Status,
    TermsQuery,
    Vehicle,
    Vin,
)
from forecourt.inventory.service import Listing, listing, listings, require_right_to_negotiate
from forecourt.inventory.sql import DETAILS

__all__ = [
    "DETAILS",
    "PRICES_CHANGED",
    "DealerSummary",
    "Details",
    "Listing",
    "PricePoint",
    "PricesChanged",
    "QuoteRequest",
    "Status",
    "TermsQuery",
    "Vehicle",
    "Vin",
    "explanations",
    "feeds",
    "handlers",
    "holds",
    "keywords",
    "kind_of",
    "listing",
    "listings",
    "repricing",
    "require_right_to_negotiate",
    "routes",
]
