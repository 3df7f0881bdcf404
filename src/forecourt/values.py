"""The base model, and the kinds of value that every package shares."""

import hashlib
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from forecourt.errors import Invalid

CENT = Decimal("0.01")
ZERO = Decimal("0.00")
MAX_AMOUNT = Decimal(10_000_000)
MAX_DIGITS = 400
PERCENT_PLACES = 6


class Model(BaseModel):
    """snake_case in Python, camelCase in JSON. An unknown field is an error, so a typo is never silent."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        hide_input_in_errors=True,
    )

    def fingerprint(self) -> bytes:
        """Hash the content, whatever its JSON layout, to distinguish a repeat from a reuse of the same id."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).digest()


class Editable(Model):
    """The body of a PUT. It ignores the fields that a GET adds, so that a reply can be edited and sent back."""

    read_only: ClassVar[frozenset[str]]

    @model_validator(mode="before")
    @classmethod
    def _drop_read_only_fields(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        added = cls.read_only - {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in given.items() if name not in added}


def exact_number(text: str) -> Decimal:
    """Parse a JSON number that has a fraction or an exponent. Any that a float can hold is in range.

    `1e999999999` is not: turning it into a whole number would hold up the process for hours.
    """
    try:
        if len(text) <= MAX_DIGITS and abs((number := Decimal(text)).adjusted()) <= MAX_DIGITS:
            return number
    except ArithmeticError:
        pass
    raise ValueError("Holds a number that is out of all range")


def _places(max_places: int) -> AfterValidator:
    """Make a validator that drops zeros past the last decimal place. `0e-999999999` has a gigabyte of them."""
    last = Decimal(1).scaleb(-max_places)
    return AfterValidator(
        lambda rate: rate.quantize(last) if int(rate.as_tuple().exponent) < -max_places else rate
    )


def _require_plausible_year(time: datetime) -> datetime:
    if not 1900 <= time.year < 3000:
        raise ValueError("The year must be from 1900 to 2999")
    return time


_plain_digits = PlainSerializer(lambda number: f"{number:f}", return_type=str, when_used="json")
_in_cents = AfterValidator(lambda amount: amount.quantize(CENT) + 0)  # Adding 0 turns -0.00 into 0.00.
# A sum in cents is never written with an exponent, so it needs no serializer of its own.
_as_text = WithJsonSchema({"type": "string"}, mode="serialization")

Day = Annotated[date, Field(ge=date(1901, 1, 1), lt=date(2999, 1, 1))]
Money = Annotated[
    Decimal,
    Field(gt=-(10**12), lt=10**12, decimal_places=2),
    _in_cents,
    _as_text,
]
"""Any sum in whole cents."""

ComputedMoney = Annotated[Decimal, _as_text]
"""A sum from `from_cents`, which needs no checks."""

Amount = Annotated[
    Decimal,
    Field(ge=0, le=MAX_AMOUNT, decimal_places=2),
    _in_cents,
    _as_text,
]
"""A price, fee or rebate that someone gives us."""

Percent = Annotated[Decimal, Field(ge=0, le=100, decimal_places=6), _places(6), _plain_digits]
MoneyFactor = Annotated[Decimal, Field(ge=0, le=Decimal("0.02"), decimal_places=8), _places(8), _plain_digits]

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:~-]*$", max_length=100)]
"""An id that the client chooses, and that is safe in a URL, a header and a file name."""

Moment = Annotated[AwareDatetime, AfterValidator(_require_plausible_year)]
"""A time that someone gives us, as in a filter."""

Condition = Literal["new", "used", "certified"]


class Markup(Model):
    """What a dealer adds to a lender's rate, or the most that a lender allows."""

    money_factor: MoneyFactor | None = None
    apr: Annotated[Percent, Field(le=10)] | None = None


def to_units(number: Decimal | None, places: int) -> int:
    """Express the number in whole units of a decimal place. None gives 0."""
    return int(number.scaleb(places)) if number else 0


def to_cents(amount: Decimal | None) -> int:
    return to_units(amount, 2)


def from_cents(cents: int) -> Decimal:
    return cents * CENT


def plain_number(number: Decimal) -> Decimal:
    """Drop the zeros after the last digit that counts."""
    return Decimal(f"{number.normalize():f}")


def format_cents(cents: int, currency: str) -> str:
    """`$1,234.50` for US dollars, `1,234.50 CAD` for any other currency."""
    if cents < 0:
        return f"-{format_cents(-cents, currency)}"
    number = f"{cents // 100:,}.{cents % 100:02}"
    return f"${number}" if currency == "USD" else f"{number} {currency}"


def format_money(amount: Decimal, currency: str) -> str:
    return format_cents(round(amount * 100), currency)


def one_value_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Collect `FIELD=VALUE` pairs, refusing a field that is given two values."""
    found: dict[str, str] = {}
    for field, value in pairs:
        if found.setdefault(field, value) != value:
            raise Invalid(f"{field} is given both {found[field]!r} and {value!r}. Give one.")
    return found
