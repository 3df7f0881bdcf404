"""Users in the directory, and recipients' preferences."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from forecourt.notifications import addresses
from forecourt.notifications.models import Language, RecipientId
from forecourt.values import Editable, Model, Name

ADDRESS_PARSERS = {
    "email": addresses.email_in,
    "device": addresses.parse_device,
}

ADDRESS_NAMES = {"feed": "user id", "email": "e-mail address", "phone": "phone number", "device": "device id"}


def _valid(channel: str) -> AfterValidator:
    def check(text: str) -> str:
        if not (address := ADDRESS_PARSERS[channel](text)):
            raise ValueError(f"Not a valid {ADDRESS_NAMES[channel]}")
        return addresses.normalize(address)

    return AfterValidator(check)


class Contact(Editable):
    """A user in the directory."""

    read_only = frozenset({"id"})

    email: Annotated[RecipientId, _valid("email")] | None = None
    phone: RecipientId | None = None
    """Stored in E.164 form. Without a country code, it is taken to be in the store's `phone_country`."""
    devices: Annotated[list[Annotated[RecipientId, _valid("device")]], Field(max_length=20)] = []
    language: Language | None = None
    time_zone: ZoneInfo | None = None
    marketing_consent: bool | None = None
    """If unknown, an event's own `marketingConsent` decides."""


class User(Contact):
    id: str


class Preference(Model):
    category: Name = "*"
    """A service's name, `promotional`, or `*` for all."""
    channel: Literal["feed", "email", "phone", "device", "*"] = "*"
    allowed: bool


class Preferences(Model):
    preferences: Annotated[list[Preference], Field(max_length=500)]
