from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

from pydantic import Field

from forecourt.delivery import LoggedAttempt
from forecourt.settings import PlainUrl
from forecourt.values import Editable, Identifier, Model, Moment, Name

Topic = Literal["public_lead_submit", "internal_drp_lead_status", "order_outcome", "vehicle_status"]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class Announcement(NamedTuple):
    topic: Topic
    order_id: str | None
    dealer_id: str | None
    """The dealer whose own subscriptions receive it, if any."""
    data: Model
    correlation_id: str | None
    documents: Sequence[UUID] = ()
    vin: str | None = None
    """The car that it is about, if it is about no order."""


class WebhookRequest(Editable):
    read_only = frozenset({"id", "createdAt"})

    url: PlainUrl
    topics: Annotated[list[Topic], Field(min_length=1, max_length=10)]
    dealer_id: Identifier | None = None
    description: Name | None = None
    enabled: bool = True


class Webhook(WebhookRequest):
    id: str
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str = Field(repr=False)


class Rotation(Model):
    overlap_hours: Annotated[float, Field(ge=0, le=720)] = 24


class WebhookDelivery(Model):
    id: str
    topic: Topic
    order_id: str | None
    vin: str | None
    status: DeliveryStatus
    created_at: datetime


class DeliveryWithAttempts(WebhookDelivery):
    attempts: list[LoggedAttempt]


class Replay(Model):
    """Selects deliveries by id or by time. With neither, it selects all that failed."""

    ids: Annotated[list[str], Field(max_length=1000)] | None = None
    since: Moment | None = None


class Replayed(Model):
    replayed: int
