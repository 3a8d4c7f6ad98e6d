"""Fetching a table over HTTP. No error raised here holds the address as it was sent."""

import email.utils
import gzip
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import httpx
import tenacity
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from knnflow import web
from knnflow.config.secrets import expanded, redacted
from knnflow.config.settings import Download
from knnflow.dataset import limits
from knnflow.dataset.sources.cache import Copy, Entry, short_hash
from knnflow.dataset.sources.files import Spool, Stream, blocks_of, digest, format_of
from knnflow.errors import InputError, KnnflowError

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 30

_WHOLE = frozenset({httpx.codes.OK, httpx.codes.NON_AUTHORITATIVE_INFORMATION})
_BUSY = frozenset({408, 425, 429, 500, 502, 503, 504})


class _PassingFault(Exception):
    """A failure that may be gone at the next try. The server may say how long to pause."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


def download(source: str, settings: Download, cache: Path) -> tuple[Path, str]:
    """The file in the cache that holds what the server has now, and its SHA-256."""
    transfer = _Transfer(source, settings, Entry(cache, source))
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_PassingFault),
        stop=tenacity.stop_after_attempt(settings.retries + 1),
        wait=_pause,
        retry_error_callback=transfer.give_up,
    )
    try:
        copy = retrying(transfer.attempt)
    except OSError as error:
        raise KnnflowError(f"Cannot save the download: {error.strerror or error}.") from None
    return transfer.entry.path(copy), copy.sha256


class _Transfer:
    """One source's download, with what the cache already has of it."""

    def __init__(self, source: str, settings: Download, entry: Entry) -> None:
        self.name, self.url = redacted(source), expanded(source)
        self.timeout, self.entry = settings.timeout, entry
        self.pinned = settings.sha256.lower() if settings.sha256 else None
        known = entry.current()
        self.known = known if known and self.pinned in (None, known.sha256) else None

    def attempt(self) -> Copy:
        try:
            with web.client(self.timeout) as client:
                client.event_hooks["request"] = [self._prepare]
                with client.stream("GET", self.url, follow_redirects=True) as response:
                    return self._receive(response)
        except InputError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            reason = web.reason(error)
            if isinstance(error, httpx.TimeoutException):
                reason += f" (download.timeout is {self.timeout:g} s)"
            failure = _PassingFault(reason) if web.is_transient(error) else self._refusal(reason)
        # Raised out here, so that httpx's error, which may quote the address, is not its context.
        raise failure

    def give_up(self, state: tenacity.RetryCallState) -> Copy:
        """Only a pinned checksum proves that the old copy is the table that was asked for."""
        if self.known and self.pinned:
            return self.known
        raise KnnflowError(f"Cannot download {self.name}: {_fault(state)}. Try again later.")

    def _prepare(self, request: httpx.Request) -> None:
        """Called for the first request, and again for each redirect."""
        if self.url.lower().startswith("https:") and request.url.scheme != "https":
            raise self._refusal("it redirects from https to plain http")
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"if-none-match"]
        # A date would not do: a file that is withdrawn for an older one is "not modified since".
        if self.known and self.known.etag and self.known.origin == short_hash(str(request.url)):
            headers.append((b"If-None-Match", self.known.etag.encode("latin-1")))
        request.headers = httpx.Headers(headers)
        request.headers["Accept-Encoding"] = "identity"

    def _receive(self, response: httpx.Response) -> Copy:
        status = response.status_code
        revalidated = "If-None-Match" in response.request.headers
        if status == httpx.codes.NOT_MODIFIED and revalidated and self.known:
            return self.known
        answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in _BUSY:
            raise _PassingFault(answer, _seconds(response.headers.get("Retry-After", "")))
        if status == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            raise self._refusal(web.PROXY_LOGIN)
        if status not in _WHOLE:
            raise self._refusal(f"{answer}; check the address and any token")
        with self._body(response).open() as body:
            etag = httpx.Headers(response.headers.raw, encoding="latin-1").get("ETag")
            copy = Copy(self._checksum(response, body), short_hash(str(response.url)), etag)
            body.seek(0)
            self.entry.keep(copy, blocks_of(body, self.name))
        return copy

    def _body(self, response: httpx.Response) -> Spool:
        """Unpacked here, since httpx takes half a gzip stream for a whole one."""
        encoding = response.headers.get("Content-Encoding", "").lower()
        if encoding in ("br", "compress", "deflate", "zstd"):
            raise self._refusal(f"the server packs it with {encoding}, which was not asked for")
        sent = Spool(self._pieces(response))
        if "gzip" not in encoding:
            return sent
        try:
            with sent.open() as packed, gzip.open(packed) as unpacked:
                return Spool(blocks_of(cast(Stream, unpacked), self.name))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _PassingFault("the download is damaged or cut off") from None

    def _pieces(self, response: httpx.Response) -> Iterator[bytes]:
        length = int(response.headers.get("Content-Length", 0))
        limits.BYTES.check(length, self.name)
        with _progress() as progress:
            bar = progress.add_task("", total=length or None)
            for piece in response.iter_raw():
                limits.BYTES.check(response.num_bytes_downloaded, self.name)
                progress.update(bar, completed=response.num_bytes_downloaded)
                yield piece

    def _checksum(self, response: httpx.Response, body: Stream) -> str:
        """Refuses a body that is not the whole of the table that was asked for."""
        form, sha256 = format_of(body), digest(body)
        body.seek(max(body.tell() - 2, 0))
        ends_a_line = body.read().rstrip(b"\0").endswith((b"\n", b"\r"))
        if form == "markup":
            raise self._refusal("it is a web page, not a table; use the link to the raw file")
        # httpx notices a cut only when the server says where the body ends.
        framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
        if form == "text" and not (framed or ends_a_line or sha256 == self.pinned):
            raise _PassingFault("the download stops in the middle of a line")
        if self.pinned not in (None, sha256):
            raise InputError(
                f"{self.name} has the SHA-256 checksum {sha256}, not the pinned {self.pinned}. "
                "If the table was meant to change, set download.sha256 to the new checksum."
            )
        return sha256

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot download {self.name}: {reason}.")


def _fault(state: tenacity.RetryCallState) -> _PassingFault:
    return cast(_PassingFault, state.outcome and state.outcome.exception())


def _pause(state: tenacity.RetryCallState) -> float:
    doubling = tenacity.wait_exponential(FIRST_PAUSE)(state)
    return min(max(_fault(state).pause, doubling), LONGEST_PAUSE)


def _seconds(retry_after: str) -> float:
    """Retry-After holds a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = email.utils.parsedate_tz(retry_after)
    return email.utils.mktime_tz(date) - time.time() if date else 0


def _progress() -> Progress:
    columns = ("Downloading", BarColumn(), DownloadColumn(), TransferSpeedColumn())
    quiet = not sys.stderr.isatty()
    console = Console(stderr=True, quiet=quiet)
    return Progress(*columns, console=console, transient=True, disable=quiet)
