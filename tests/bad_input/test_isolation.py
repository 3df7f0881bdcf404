"""No file can take the memory or the time of the process that was asked to read it."""

import gzip
import io
import zipfile
from dataclasses import replace

import pytest

from forecourt.errors import TooLarge, Unavailable
from forecourt.tabular import delimited, isolation, read_table, table
from tests.bad_input.bombs import gzipped
from tests.support.feeds import as_csv, as_xlsx, cars, read, zipped

MIB = 1024 * 1024
PLAIN = as_csv(cars([1])).encode()
GOOD = gzip.compress(PLAIN)
"""A file that a child reads."""


def workbook_ending_in(row):
    with zipfile.ZipFile(io.BytesIO(as_xlsx(cars([1])))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet2.xml"
    return zipped(parts | {sheet: parts[sheet].replace(b"</sheetData>", row + b"</sheetData>")})


FAR_CELL = workbook_ending_in(b"<row r='1048576'><c r='XFD1048576'><v>1</v></c></row>")
BOMBS = {
    "far cell in single quotes": lambda: FAR_CELL,
    "cells with no place": lambda: workbook_ending_in(
        b"<row r='100000'>%s</row>" % (b"<c><v>1</v></c>" * 999)
    ),
    "JSON of many keys": lambda: b"{%s}" % b",".join(b'"%x":0' % key for key in range(2_000_000)),
    "CSV of commas": lambda: gzipped(b"vin,price\n", b",", 60),
    "CSV of commas, not packed": lambda: b"vin,price\n" + b"," * (60 * MIB),
    "JSON of empty lists": lambda: gzipped(b"[", b"[],", 60),
    "XML without records": lambda: gzipped(b"<stock>", b"<a/>", 30),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_that_needs_too_much_memory_is_refused_and_the_next_is_read(name, monkeypatch):
    monkeypatch.setattr(isolation, "BASE_MEMORY", 250 * MIB)
    monkeypatch.setattr(isolation, "MEMORY_PER_BYTE", 0)
    with pytest.raises(TooLarge, match="memory"):
        read(BOMBS[name]())
    assert len(read(GOOD).rows) == 1


async def test_the_api_outlives_a_workbook_that_aborts_its_reader(start_store):
    store = await start_store(worker=False)
    for path in ("/v1/inventory/imports", "/v1/dealers/imports"):
        reply = await store.api.post(path, content=FAR_CELL)
        assert reply.status_code == 413 and "memory" in reply.json()["detail"]
    assert (await store.import_feed(GOOD)).added == 1


def read_with_child(act):
    """Read a file, and do something to the child while it waits for an answer."""
    read(GOOD)
    child = isolation._idle[-1].process

    def wanted(name):
        act(child)
        return True

    return read_table(GOOD, wanted, 1000)


def test_a_reader_that_takes_too_long_is_ended(monkeypatch):
    monkeypatch.setattr(isolation, "BASE_SECONDS", 1)
    with pytest.raises(TooLarge, match="limit of 1 seconds"):
        read_with_child(lambda child: child.wait())


def test_a_reader_that_is_killed_does_not_blame_the_file():
    with pytest.raises(Unavailable, match="Try again"):
        read_with_child(lambda child: (child.kill(), child.wait()))


def test_small_files_share_a_child_and_one_that_died_is_replaced():
    read(GOOD)
    child = isolation._idle[-1].process
    read(GOOD)
    assert isolation._idle[-1].process is child
    child.kill()
    child.wait()
    assert len(read(GOOD).rows) == 1


@pytest.fixture
def no_child(monkeypatch):
    monkeypatch.setattr(isolation, "_read_in_child", lambda *_, **__: pytest.fail("It went to a child"))


@pytest.mark.parametrize(
    "content", [PLAIN, b"\xef\xbb\xbf" + PLAIN + b"\x1a", PLAIN.rstrip(), PLAIN.replace(b",", b";")]
)
def test_a_well_formed_csv_needs_no_child_and_reads_as_in_one(content, request):
    in_child = read_table(gzip.compress(content), bool, 1000)
    request.getfixturevalue("no_child")
    here = read_table(content, bool, 1000)
    assert len(here.cells) == 1 and here.cells.equals(in_child.cells)
    assert replace(here, cells=None) == replace(in_child, cells=None)


@pytest.mark.parametrize(("limit", "unit"), [("MAX_CELLS", "cells"), ("MAX_ROWS", "rows")])
def test_a_well_formed_csv_is_refused_as_soon_as_it_passes_a_limit(limit, unit, no_child, monkeypatch):
    monkeypatch.setattr(table, limit, 1000)
    monkeypatch.setattr(table.Table, "from_columns", lambda *_: pytest.fail("It was read to its end"))
    with pytest.raises(TooLarge, match=f"1,000 {unit}"):
        read_table(b"vin,price\n" + b"1,2\n" * 3_000_000, bool, 20 * MIB)


def test_a_quote_that_is_never_closed_is_not_followed_to_the_end_of_the_file():
    text = b'vin,price\n1,"2' + b"\n" * (100 * MIB)
    assert delimited._block_end(text + b'"\n1,2\n', 0) == len(text) + 6
    assert delimited.read_well_formed(text + b'"\n', set) is None
