"""Unpacks gzip and zip files, and decodes text."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import charset_normalizer

from forecourt.errors import Invalid, TooLarge
from forecourt.tabular.table import MIB
from forecourt.text import strip_nul

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_PIECE_BYTES = 32 * 1024  # Small enough to stay in the processor's cache.


def check_size(size: int, max_bytes: int, what: str = "The file") -> None:
    if size > max_bytes:
        raise TooLarge(f"{what} is over the limit of {max_bytes / MIB:g} MiB")


def unpack(content: bytes, max_bytes: int) -> tuple[bytes, str | None]:
    """Return the file inside a gzip or zip (or else the content itself), and why it is incomplete, if it is."""
    if content.startswith(b"\x1f\x8b"):
        return _gunzip(content, max_bytes)
    if content.startswith(_ZIP_SIGNATURES):
        with _open_zip(content, max_bytes) as archive:
            if "[Content_Types].xml" in archive.namelist():
                return content, None
            content = archive.read(_only_file(archive))
        if content.startswith(b"PK\x03\x04"):
            with _open_zip(content, max_bytes):  # A zipped workbook has the same limit.
                pass
    return content, None


@contextmanager
def _open_zip(content: bytes, max_bytes: int) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            check_size(sum(member.file_size for member in members), max_bytes, "Unpacked, the file")
            if any(
                member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members
            ):
                raise Invalid("The zip file is packed in an unusual way. Use Deflate.")
            # This reads in pieces, so a member that is larger than it claims is caught before it fills memory.
            if member := archive.testzip():
                raise Invalid(f"The zip file is damaged at {member}. Export it again.")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        raise Invalid("The zip or xlsx file is cut off or damaged. Export it again.") from None
    except RuntimeError:
        raise Invalid("The zip file is protected by a password. Send it without one.") from None


def _only_file(archive: zipfile.ZipFile) -> str:
    names = [
        name for name in archive.namelist() if not (name.endswith("/") or PurePosixPath(name).name[:1] == ".")
    ]
    if len(names) != 1:
        raise Invalid(f"A zip file must hold one file, and this one holds {len(names)}")
    return names[0]


def _gunzip(content: bytes, max_bytes: int) -> tuple[bytes, str | None]:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while chunk := file.read1(MIB):
                unpacked.write(chunk)
                check_size(unpacked.tell(), max_bytes, "Unpacked, the file")
    except EOFError:
        whole_lines, newline, _ = unpacked.getvalue().rpartition(b"\n")
        return whole_lines + newline, "The gzip file is cut off"
    except (OSError, zlib.error) as error:
        raise Invalid(f"The gzip file is damaged: {error}") from None
    return unpacked.getvalue(), None


def plain_text(content: bytes) -> bytes | None:
    """Return the text of a file that needs neither unpacking nor transcoding."""
    is_plain = not content.startswith(_ZIP_SIGNATURES) and _unfinished_character(content) == b""
    return _without_padding(content) if is_plain else None


def to_utf_8(content: bytes) -> tuple[bytes, bool]:
    """Return the text as UTF-8, and whether the file ends in the middle of a character.

    Readers take bytes, since one emoji would make a `str` four times the size of its file.
    """
    # Bytes are hardly ever valid UTF-8 by chance, so only other files need their encoding guessed.
    if (half := _unfinished_character(content)) is None:
        return _without_padding(_transcode(content)), False
    text = content.removesuffix(half)
    if half and text.isascii():  # The last letter of "Coupé" in Windows-1252 is such a half too.
        return _without_padding(_transcode(content)), False
    return _without_padding(text), bool(half)


def _unfinished_character(content: bytes) -> bytes | None:
    """Return the bytes after the last whole character, or None if the content is not UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(content), _PIECE_BYTES):
            decoder.decode(content[start : start + _PIECE_BYTES])
    except UnicodeDecodeError:
        return None
    return decoder.getstate()[0]


def _transcode(content: bytes) -> bytes:
    # No threshold: a file of codes and URLs looks like noise, and is text all the same.
    found = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    ).best()
    if found is None:
        raise Invalid("The file is not text in UTF-8, UTF-16 or Windows-1252, or it is cut off")
    return str(found).encode()


def _without_padding(text: bytes) -> bytes:
    """Strip NUL, which PostgreSQL cannot store, the byte-order mark, and the Ctrl-Z that ends old files."""
    return strip_nul(text).removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")
