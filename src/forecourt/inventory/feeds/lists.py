"""Reads links, and the cells that hold lists: photos, features and options."""

from collections.abc import Callable, Sequence

import polars as pl

from forecourt.inventory.sql import LIST_SEPARATOR
from forecourt.tabular import map_batches

MAX_PHOTOS = 200
MAX_ITEMS = 500
MAX_ITEM_LENGTH = 200
EMPTY = ""

_URL = r'https?://[^\s|"\\<>]*[^\s|"\\<>,;]'
_PLAIN_URL = r"https?://[-0-9A-Za-z_./:%?&=~+]+"
# Anything but absolute URLs with separators between them: a space inside one, a relative link, or a quoted list.
_IRREGULAR = r"^[^h]|[\s|][^h\s|]|\sh[^t]|[,;]/"
_ITEM_BETWEEN_COMMAS = r"(?:\([^()]*\)|\d,\d{3}\b|[^,])+"


def site_of(url: pl.Expr) -> pl.Expr:
    return url.str.extract(r"^(https?://[^/?#\s]+)")


def read_link(text: pl.Expr, site: pl.Expr) -> pl.Expr:
    """Make an absolute http or https URL of a link, or else null. Of several links, take the first."""
    first = text.str.replace(r"^\|+", "").str.replace(r"\|(?:https?:|/|$).*", "")
    link = first.str.replace(r"^(?://|(www\.))", "https://${1}").str.replace_all(" ", "%20", literal=True)
    absolute = pl.when(link.str.starts_with("/")).then(site + link).otherwise(link)
    return absolute.str.extract(r"^((?i:https?)://\S{1,2000})$")


def read_photos(columns: Sequence[pl.Series], sites: pl.Series) -> pl.Series:
    """List the URLs in each row's cells. Relative ones are resolved against the row's site."""

    def read(part: pl.DataFrame) -> pl.Series:
        joined = pl.concat_str(pl.exclude("site"), separator="|", ignore_nulls=True)
        part = part.select("site", text=joined if len(columns) > 1 else pl.nth(0).fill_null(EMPTY))
        text = pl.col("text")
        if len(columns) == 1 and _is_plain(part["text"]):
            return part["text"]
        if part["text"].str.contains(_IRREGULAR).any():
            text = _regularized(text, pl.col("site"))
        # A comma or semicolon separates two URLs only if one follows it: many URLs hold one.
        urls = text.str.replace_many([",http", ";http"], [" http"]).str.extract_all(_URL)
        distinct = urls.list.unique(maintain_order=True) if len(columns) > 1 else urls
        return part.select(distinct.list.head(MAX_PHOTOS).list.join(LIST_SEPARATOR)).to_series()

    return _read_unless_blank(_frame(columns).with_columns(site=sites), read)


def _is_plain(cells: pl.Series) -> bool:
    """Check for URLs between bars and nothing else, which most feeds have and are far cheaper to read."""
    is_list = cells.str.contains(rf"^(?:{_PLAIN_URL}(?:\|{_PLAIN_URL})*)?$")
    long = cells.filter(cells.str.len_bytes() > MAX_PHOTOS * len("http://"))
    return is_list.all() and (long.str.count_matches("|", literal=True) < MAX_PHOTOS).all()


def _regularized(text: pl.Expr, site: pl.Expr) -> pl.Expr:
    """Rewrite a cell as absolute URLs between bars, with the spaces inside each encoded."""
    # A slash after a bare space may be inside a file's name, so it starts no link.
    marked = (
        ("|" + text)
        .str.replace_all(r"""['"]\s*[,\]]|\[\s*['"]|\s['"]|[\r\n\t"<>]""", "|")
        .str.replace_all(r"[\s,;|]+(https?://)|[,;|]\s*(/)", "|${1}${2}")
        .str.replace_all(r"(?i)(\.(?:jpe?g|png|webp|gif|avif)(?:\?[^\s|]*)?)[,;]?\s[^|]*", "${1}")
        .str.replace_all(r"[\s,;]+(\||$)", "${1}")
        .str.replace_all(r"\|(?://|(www\.))", "|https://${1}")
        .str.replace_all(" ", "%20", literal=True)
    )
    # Polars replaces with one text for all rows, but can join with each row's own.
    return marked.str.split("|/").list.join(pl.format("|{}/", site.fill_null("")))


def read_items(columns: Sequence[pl.Series]) -> pl.Series:
    """List the distinct items in each row's cells."""

    def read(part: pl.DataFrame) -> pl.Series:
        item = pl.element().str.strip_chars().str.head(MAX_ITEM_LENGTH)
        items = pl.concat_list(_split(pl.col(name).fill_null("")) for name in part.columns).list.eval(
            item.filter(item != "")
        )
        kept = items.list.unique(maintain_order=True).list.head(MAX_ITEMS)
        return part.select(kept.list.join(LIST_SEPARATOR)).to_series()

    return _read_unless_blank(_frame(columns), read)


def _split(text: pl.Expr) -> pl.Expr:
    """Split at the strongest separator that a cell holds, since an item may hold the weaker ones."""
    quoted = text.str.replace_all(r"""^\[\s*['"]?|['"]?\s*\]$|['"],\s*['"]""", "|")
    cell = pl.when(text.str.contains(r"""^\[\s*['"\]]""")).then(quoted).otherwise(text)
    return (
        pl.when(cell.str.contains(r"[|\n~]"))
        .then(cell.str.extract_all(r"[^|\n~]+"))
        .when(cell.str.count_matches(";") * 2 > cell.str.count_matches(","))
        .then(cell.str.split(";"))
        .otherwise(cell.str.extract_all(_ITEM_BETWEEN_COMMAS))
    )


def _frame(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(position): column for position, column in enumerate(columns)})


def _read_unless_blank(cells: pl.DataFrame, read: Callable[[pl.DataFrame], pl.Series]) -> pl.Series:
    if all(column.null_count() == len(cells) for column in cells.drop("site", strict=False)):
        return pl.repeat(EMPTY, len(cells), eager=True)
    return map_batches(cells, read)
