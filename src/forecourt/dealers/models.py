import re
from datetime import date, datetime
from functools import cache
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    ConfigDict,
    EmailStr,
    Field,
    PrivateAttr,
    StringConstraints,
    TypeAdapter,
    computed_field,
    field_serializer,
    model_validator,
)

from forecourt.access import HIDDEN, mask_url, unmask_url
from forecourt.errors import Invalid, explain
from forecourt.postal_codes import find_place
from forecourt.settings import Auth, PlainUrl, installed_adapter
from forecourt.values import ZERO, Amount, Editable, Identifier, Markup, Model, Name, Percent

MAX_FEED_IDS = 100

_zones = cache(available_timezones)
_CANADIAN_PROVINCES = {"AB", "BC", "MB", "NB", "NL", "NS", "NT", "NU", "ON", "PE", "QC", "SK", "YT"}
_EMAIL: TypeAdapter[str] = TypeAdapter(EmailStr)
_URL: TypeAdapter[str] = TypeAdapter(PlainUrl)

_INSTEAD_OF_AN_ADDRESS = {"timeZone": "a time zone", "tax": "its own tax"}
_SECRETS = ("token", "password", "client_secret")


def _known_zone(name: str) -> str:
    if name not in _zones() or name in ("localtime", "Factory"):
        raise ValueError("Not a time zone. Use a name such as America/Detroit")
    return name


def _country_code(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}", code):
        raise ValueError("Use a two-letter code, such as US or CA")
    return code.upper()


class LeadDelivery(Model):
    method: Literal["email", "emailAttachment", "http"]
    to: Annotated[str, Field(max_length=2000)]
    auth: Auth | None = None
    adapter: Name | None = None

    @model_validator(mode="after")
    def _address_fits_method(self) -> Self:
        try:
            self.to = (_URL if self.method == "http" else _EMAIL).validate_python(self.to)
        except ValueError as error:
            reason = explain(error.errors())  # type: ignore[attr-defined]
            raise ValueError(f"`to` does not suit the method {self.method}: {reason}") from None
        if self.method != "http" and (self.auth or self.adapter):
            raise ValueError("Only the method http takes auth and an adapter")
        return self

    def with_saved_secrets(self, saved: Self | None) -> Self:
        """Fill in hidden or omitted secrets from the saved route, unless its address has changed."""
        to = unmask_url(self.to, saved.to if saved else None, "leadDelivery.to")
        if saved and saved.to != to:
            saved = None
        kept = {name: getattr(saved, name) for name in {"auth", "adapter"} - self.model_fields_set if saved}
        if self.auth:
            kept["auth"] = _unmask_auth(self.auth, saved.auth if saved else None)
        return self.model_copy(update=kept | {"to": to})

    def without_secrets(self) -> Self:
        if self.method != "http":
            return self
        return self.model_copy(update={"to": mask_url(self.to), "auth": self.auth and _mask_auth(self.auth)})


def _mask_auth(auth: Auth) -> Auth:
    hidden = {name: HIDDEN for name in _SECRETS if getattr(auth, name)}
    return auth.model_copy(update=hidden | {"token_url": auth.token_url and mask_url(auth.token_url)})


def _unmask_auth(auth: Auth, saved: Auth | None) -> Auth:
    token_url = auth.token_url and unmask_url(
        auth.token_url, saved.token_url if saved else None, "leadDelivery.auth.tokenUrl"
    )
    hidden = [name for name in _SECRETS if getattr(auth, name) == HIDDEN]
    if hidden and not (saved and (saved.kind, saved.token_url) == (auth.kind, token_url)):
        raise Invalid(
            "The lead address is new or has changed, so enter its secret again", field="leadDelivery.auth"
        )
    return auth.model_copy(update={name: getattr(saved, name) for name in hidden} | {"token_url": token_url})


AddOnKind = Literal["accessory", "serviceContract", "gap", "other"]


class Address(Model):
    street: Name | None = None
    city: Name | None = None
    state: Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"^[A-Za-z]{2}$")]
    postal_code: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20)]

    @property
    def country(self) -> str:
        return "CA" if self.state in _CANADIAN_PROVINCES else "US"

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.street, self.city, f"{self.state} {self.postal_code}")))


def _is_unset(value: object) -> bool:
    return value is None


class Fee(Model):
    """A title or registration fee: an amount, or a percent of the price."""

    name: Name
    amount: Amount | None = Field(default=None, exclude_if=_is_unset)
    percent: Percent | None = Field(default=None, exclude_if=_is_unset)
    taxable: bool | None = Field(
        default=None, exclude_if=_is_unset, description="Such fees are not taxed, unless this is true."
    )

    @model_validator(mode="after")
    def _has_one_figure(self) -> Self:
        if self.percent is not None and not self.amount:
            self.amount = None
        if (self.amount is None) == (self.percent is None):
            raise ValueError("A fee needs either amount or percent")
        return self


class AddOn(Model):
    id: Identifier
    name: Name
    kind: AddOnKind
    price: Amount


class Tax(Model):
    model_config = ConfigDict(frozen=True)

    lease_method: Literal["payment", "totalPayments", "price"]
    percent: Percent
    trade_in_credit: bool = False


class DealerSettings(Editable):
    read_only = frozenset({"id", "missing", "ready"})

    name: Name
    email: EmailStr | None = None
    lead_delivery: LeadDelivery | None = None
    feed_ids: Annotated[list[Name], Field(max_length=MAX_FEED_IDS)] = []
    region: Name | None = None
    address: Address | None = None
    phone: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)] | None = None
    oem_codes: Annotated[dict[Name, Name], Field(max_length=50)] = Field(
        default={}, description="Each maker's number for the store, by make."
    )
    time_zone: Annotated[str, AfterValidator(_known_zone)] | None = Field(
        default=None, description="Without it, that of the address, or else UTC."
    )
    country: Annotated[str, AfterValidator(_country_code)] | None = Field(
        default=None, description="Such as CA. Without it, that of the address."
    )
    currency: Annotated[str, StringConstraints(to_upper=True, pattern=r"^[A-Za-z]{3}$")] | None = Field(
        default=None, description="Of prices in its feeds that name none. Without it, that of its country."
    )
    distance_unit: Literal["mi", "km"] | None = Field(
        default=None, description="Of odometers in its feeds that name none. Without it, that of its country."
    )
    doc_fee: Amount = ZERO
    fees: Annotated[list[Fee], Field(max_length=20)] = []
    prices_include_rebates: bool | None = None
    tax: Tax | None = None
    markup: Markup | None = None
    add_ons: Annotated[list[AddOn], Field(max_length=20)] = []

    @model_validator(mode="after")
    def _adapter_is_installed(self) -> Self:
        """Checked only on the way in: a saved dealer must load even after its adapter has been removed."""
        if not isinstance(self, Dealer) and self.lead_delivery and self.lead_delivery.adapter:
            installed_adapter(self.lead_delivery.adapter)
        return self

    @model_validator(mode="after")
    def _add_ons_differ(self) -> Self:
        if len({add_on.id for add_on in self.add_ons}) < len(self.add_ons):
            raise ValueError("Two add-ons have the same id")
        return self

    @model_validator(mode="after")
    def _makes_differ(self) -> Self:
        if len({make.casefold() for make in self.oem_codes}) < len(self.oem_codes):
            raise ValueError("Two OEM codes are for the same make")
        return self

    def oem_code(self, make: str) -> str | None:
        """Return the maker's number for the store. Feeds spell a make in any case."""
        return next(
            (code for name, code in self.oem_codes.items() if name.casefold() == make.casefold()), None
        )

    @model_validator(mode="after")
    def _address_is_real(self) -> Self:
        """Checked only on the way in: a saved dealer must load even after its ZIP code has been retired."""
        address = self.address
        if isinstance(self, Dealer) or not address or address.state in _CANADIAN_PROVINCES:
            return self
        if not (place := find_place(address.postal_code)):
            raise ValueError(f"The address's postal code, {address.postal_code}, is not a known US ZIP code")
        if place.state != address.state:
            raise ValueError(f"The address's ZIP code is in {place.state}, and its state is {address.state}")
        return self


class Dealer(DealerSettings):
    id: str
    _zone_is_derived: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _zone_follows_address(self) -> Self:
        place = find_place(self.address.postal_code) if self.address and not self.time_zone else None
        if place and place.time_zone in _zones():
            self.time_zone, self._zone_is_derived = place.time_zone, True
        return self

    def settings(self) -> DealerSettings:
        """Return the settings as stored: with their secrets, and without a time zone that follows from the address."""
        stored = {name: getattr(self, name) for name in DealerSettings.model_fields}
        if self._zone_is_derived:
            stored["time_zone"] = None
        return DealerSettings.model_construct(**stored)

    def without_derived_zone(self, edited: DealerSettings) -> DealerSettings:
        """Drop a time zone that only came back from a GET, so that it goes on following the address."""
        is_echo = self._zone_is_derived and edited.time_zone == self.time_zone
        return edited.model_copy(update={"time_zone": None}) if is_echo else edited

    @field_serializer("lead_delivery")
    def _hide_secrets(self, route: LeadDelivery | None) -> LeadDelivery | None:
        return route.without_secrets() if route else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def missing(self) -> list[str]:
        """The settings that it needs before it is ready to sell."""
        needed = {
            "leadDelivery": self.lead_delivery,
            "tax": self.address or self.tax,
            "timeZone": self.time_zone,
            "pricesIncludeRebates": self.prices_include_rebates,
        }
        return [name for name, value in needed.items() if value is None]

    @property
    def needs(self) -> str:
        """Describe `missing` in words that can follow "needs"."""
        missing, needed = self.missing, []
        if "leadDelivery" in missing:
            needed.append("an e-mail address or URL for its leads")
        if own := [words for name, words in _INSTEAD_OF_AN_ADDRESS.items() if name in missing]:
            needed.append(("" if self.address else "a street address, or else ") + " and ".join(own))
        if "pricesIncludeRebates" in missing:
            needed.append("to say whether its feed's prices include rebates")
        return "; ".join(needed)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ready(self) -> bool:
        return not self.missing

    @property
    def state(self) -> str | None:
        return self.address.state if self.address else None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or "UTC")

    def today(self) -> date:
        return datetime.now(self.zone).date()
