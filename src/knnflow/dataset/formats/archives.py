"""Taking a table out of the gzip or zip file that it came in."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

from knnflow.dataset import limits
from knnflow.dataset.sources.files import Spool, Stored, Stream, blocks_of, format_of, opened
from knnflow.errors import InputError, listing

# A zip of a gzip file is common enough. An archive can also be made to hold itself for ever.
_MOST_WRAPPINGS = 3
# Workbooks are zip files too, and are known by one of these members.
_WORKBOOK_PARTS = frozenset({"[Content_Types].xml", "xl/workbook.xml", "content.xml"})
# What travels beside a table: folders, the system's hidden files, and papers about it.
_NO_TABLE = re.compile(
    r"/$|(^|/)(\.|~\$|__MACOSX/|(read_?me|licen[cs]e|citation)(\.\w+)?$)"
    r"|\.(pdf|docx?|rtf|html?|md|xml|json|names|ini|db|png|jpe?g|r|py|do|sas|sps|sas7bcat)$",
    re.IGNORECASE,
)


@contextmanager
def unpacked(content: Stored, name: str) -> Iterator[Stream]:
    """The table's own bytes. A cut or an excess is found before any of them is parsed."""
    with ExitStack() as stack:
        stream = stack.enter_context(opened(content, name))
        for _ in range(_MOST_WRAPPINGS):
            if (inner := _inside(stream, name)) is None:
                stream.seek(0)
                yield stream
                return
            stream = stack.enter_context(inner.open())
        raise InputError(f"{name} is an archive within archives. Unpack it first.")


def _inside(stream: Stream, name: str) -> Spool | None:
    form = format_of(stream)
    try:
        if form == "gzip":
            with gzip.open(stream) as packed:
                return Spool(blocks_of(cast(Stream, packed), name))
        if form == "zip":
            with zipfile.ZipFile(stream) as archive:
                return _only_table(archive, name)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        what = "gzip file" if form == "gzip" else "workbook or zip file"
        raise InputError(f"{name} is a damaged or cut-off {what}. Copy it again.") from None
    except RuntimeError:  # zipfile's word for a password, and for a compression that it lacks.
        raise InputError(
            f"{name} has a password, or is packed in an unusual way. Unpack it first."
        ) from None
    return None


def _only_table(archive: zipfile.ZipFile, name: str) -> Spool | None:
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        limits.WORKBOOK_BYTES.check(sum(part.file_size for part in archive.infolist()), name)
        return None
    tables = [member for member in archive.infolist() if not _NO_TABLE.search(member.filename)]
    if not tables:
        raise InputError(f"{name} is a zip file that holds no table. Check that it is the export.")
    if len(tables) > 1:
        members = listing(repr(member.filename) for member in tables)
        raise InputError(
            f"{name} holds several tables: {members}. Unpack it, and name those to read."
        )
    limits.BYTES.check(tables[0].file_size, name)
    with archive.open(tables[0]) as member:
        return Spool(blocks_of(member, name))
