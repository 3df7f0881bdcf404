import re
from datetime import datetime
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, TypeAdapter, field_serializer, model_validator

from forecourt.errors import Invalid
from forecourt.settings import HttpUrl
from forecourt.tabular import Rejected
from forecourt.values import Editable, Identifier, Model, Name

Choices = Annotated[dict[Name, Annotated[str, Field(max_length=200)]], Field(max_length=50)]


_HTTP_URL: TypeAdapter[str] = TypeAdapter(HttpUrl)


def _check_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https", "sftp"):
        raise ValueError("Must be a URL that starts with http://, https:// or sftp://")
    _HTTP_URL.validate_python(f"http://{rest}")  # The host and port follow the same rules in all three.
    return url


def _check_host_key(text: str) -> str:
    """Validate a fingerprint, or a public key as in a `.pub` file or a line of `ssh-keyscan`."""
    if found := re.search(r"SHA256:[A-Za-z0-9+/]{43}(?![A-Za-z0-9+/])", text):
        return found[0]
    import asyncssh  # Slow to load, and most commands never need it.

    try:
        key = asyncssh.import_public_key(re.sub(r"^\S+\s+(?=ssh-|ecdsa-)", "", text.strip()))
    except ValueError:
        raise ValueError("Must be a public key (ssh-ed25519 AAAA...) or a fingerprint (SHA256:...)") from None
    return " ".join(key.export_public_key().decode().split()[:2])


class Summary(Model):
    """An import's counts and mapping. Every row is added, updated, unchanged, a duplicate, sold or rejected."""

    rows: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    duplicates: int = 0
    sold: int = 0
    """Rows that the dealer marks as sold or not available, or whose status is not known."""
    rejected_rows: int = 0
    doubtful_vins: int = 0
    new_dealers: list[str] = []
    columns: list[str] = []
    """Those of the file, from which a mapping can be chosen."""
    mapping: dict[str, list[str]] = {}
    """The columns that each field was read from, best first."""
    values: dict[str, str] = {}
    notes: list[str] = []
    assumptions: list[str] = []
    """The currencies, units and date order that the file did not name, each with its source."""
    unread_columns: dict[str, str | None] = {}
    """Each column that was not read, with the field that it likely holds."""
    unknown_statuses: dict[str, int] = {}
    """The number of rows with each status that is not known. Those cars are kept off sale."""


class AffectedCar(Model):
    vin: str
    dealer_id: str
    stock_number: str | None
    title: str
    loses: list[str] = []
    """Any of `price`, `msrp`, `photos`, `new` and `certified`."""


class ImportReport(Summary):
    id: int | None = None
    """Of its record. A dry run has none."""
    dry_run: bool = False
    rejected: list[Rejected] = []
    samples: dict[str, list[str]] = {}
    """A few values of each mapped field, as they were understood."""
    chosen_columns: dict[str, str] = {}
    """The part of the mapping that was given. A saved feed takes it as its `columns`."""
    returned: int = 0
    """Updated cars that had been removed."""
    degraded: int = 0
    """Updated cars that lose their price, MSRP, photos or condition."""
    removed_cars: list[AffectedCar] = []
    returned_cars: list[AffectedCar] = []
    degraded_cars: list[AffectedCar] = []


class MassLoss(Invalid):
    """A guard refused the file. The report shows what it would have done."""

    def __init__(self, problems: list[str], report: ImportReport) -> None:
        super().__init__(
            f"{' '.join(problems)} Nothing was changed. If the file is right, force the import.",
            report=report.model_dump(mode="json"),
        )
        self.report = report


class ImportRecord(Summary):
    id: int
    at: datetime
    source: str
    feed: str | None
    dealer_id: str | None
    refusal: str | None
    """Why the file changed nothing."""


class ImportDetail(ImportRecord):
    rejected: list[Rejected]


class FeedSettings(Editable):
    read_only = frozenset({"name", "dueAt", "lastImport"})

    dealer_id: Name | None = None
    """The dealer of every car, whatever the file says."""
    columns: Choices = {}
    values: Choices = {}
    statuses: Choices = {}
    """`available` or `unavailable` for each of the file's own statuses."""
    url: Annotated[str, Field(max_length=2000), AfterValidator(_check_url)] | None = None
    host_key: Annotated[str, Field(max_length=2000), AfterValidator(_check_host_key)] | None = None
    """The SFTP server's public key, or its SHA256 fingerprint."""
    folder: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    every_minutes: Annotated[int, Field(ge=1, le=44_640)] = 60

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.url and self.folder:
            raise ValueError("Give a URL or a folder, not both")
        if self.is_sftp and not self.host_key:
            raise ValueError("An sftp:// URL needs the server's host key. Ask the vendor for its fingerprint")
        return self

    @property
    def is_sftp(self) -> bool:
        return urlsplit(self.url or "").scheme == "sftp"

    @property
    def shown_url(self) -> str | None:
        """The URL without its user name, password and query."""
        parts = urlsplit(self.url or "")
        return self.url and parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


class Feed(FeedSettings):
    name: Identifier
    due_at: datetime | None = None
    last_import: ImportRecord | None = None

    @property
    def shown_settings(self) -> dict[str, object]:
        return self.model_dump(include=set(FeedSettings.model_fields))

    @field_serializer("url")
    def _without_secrets(self, _url: str | None) -> str | None:
        return self.shown_url
