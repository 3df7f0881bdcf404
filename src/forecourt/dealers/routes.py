from typing import Annotated

from fastapi import Query, Request

from forecourt.access import Caller, Operator, Reader, Role, allow
from forecourt.dealers import service
from forecourt.dealers.importing import LoadReport, load_dealers
from forecourt.dealers.models import Dealer, DealerSettings
from forecourt.dealers.spreadsheet import MAX_BYTES
from forecourt.values import Identifier, Model
from forecourt.web import UPLOAD, Db, Page, Paging, api_router, body_limit, queued_upload

router = api_router("Dealers")


class Upload(Model):
    dry_run: bool = False


@router.get("/dealers")
async def list_dealers(caller: Reader, db: Db, paging: Paging, ready: bool | None = None) -> Page[Dealer]:
    async with db.connection() as conn:
        return await service.list_dealers(conn, caller.dealer_ids, paging, ready)


@router.post("/dealers/imports", openapi_extra=UPLOAD)
@body_limit(MAX_BYTES)
async def upload_dealers(
    upload: Annotated[Upload, Query()],
    request: Request,
    _: Annotated[Caller, allow(Role.OPERATOR, whole_store=True)],
    db: Db,
) -> LoadReport:
    """Create and update dealers from a spreadsheet."""
    async with queued_upload(request, MAX_BYTES) as (_name, content):
        return await load_dealers(db, content, dry_run=upload.dry_run)


@router.get("/dealers/{dealer_id}")
async def get_dealer(dealer_id: str, caller: Reader, db: Db) -> Dealer:
    service.check_scope(caller, dealer_id)
    async with db.connection() as conn:
        return await service.get(conn, dealer_id)


@router.put("/dealers/{dealer_id}")
async def put_dealer(dealer_id: Identifier, settings: DealerSettings, caller: Operator, db: Db) -> Dealer:
    """Create the dealer, or replace all of its settings."""
    async with db.transaction() as conn:
        return await service.put(conn, caller, dealer_id, settings)
