"""Fetching a table over HTTP. No error raised here holds the address as it was sent."""

import logging
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from knnflow.config.secrets import expanded, redacted
from knnflow.config.settings import Download
from knnflow.dataset import limits
from knnflow.dataset.sources.cache import Copy, Slot
from knnflow.dataset.sources.files import digest, format_of
from knnflow.errors import InputError, KnnflowError

FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_PASSING_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class _PassingFault(Exception):
    """A failure that may be gone at the next try."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


def download(source: str, settings: Download, cache: Path) -> tuple[Path, str]:
    """The file in the cache that holds what the server has now, and its SHA-256."""
    transfer = _Transfer(source, settings, cache)
    try:
        copy = transfer.run()
    except OSError as error:
        raise KnnflowError(f"Cannot save the download in {cache}: {error.strerror}.") from None
    return transfer.slot.path(copy), copy.sha256


class _Transfer:
    def __init__(self, source: str, settings: Download, cache: Path) -> None:
        self.name, self.url, self.settings = redacted(source), expanded(source), settings
        self.slot = Slot(cache, source, self.url)
        self.pinned = settings.sha256.lower() if settings.sha256 else None
        known = self.slot.current()
        self.known = known if known and self.pinned in (None, known.sha256) else None

    def run(self) -> Copy:
        pause = 0.0
        for attempt in range(self.settings.retries + 1):
            time.sleep(min(pause, _LONGEST_PAUSE))
            try:
                return self._attempt()
            except _PassingFault as fault:
                reason, pause = str(fault), max(fault.pause, FIRST_PAUSE * 2**attempt)
        if self.known and self.pinned:
            return self.known  # The checksum proves that this is the table that was asked for.
        raise KnnflowError(f"Cannot download {self.name}: {reason}. Try again later.")

    def _attempt(self) -> Copy:
        try:
            with _without_request_log(), self._client() as client:  # noqa: SIM117
                with client.stream("GET", self.url) as response:
                    return self._receive(response)
        except InputError:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            failure = self._explain(error)
        # Raised out here, so that httpx's error, which may quote the address, is not its context.
        raise failure

    def _client(self) -> httpx.Client:
        conditions = self.known.conditions if self.known else {}
        return httpx.Client(
            headers={"Accept-Encoding": "identity", **conditions},
            timeout=self.settings.timeout,
            follow_redirects=True,
            event_hooks={"request": [self._stay_encrypted]},
        )

    def _stay_encrypted(self, request: httpx.Request) -> None:
        if self.url.lower().startswith("https:") and request.url.scheme != "https":
            raise self._refusal("it redirects from https to plain http")

    def _receive(self, response: httpx.Response) -> Copy:
        status = response.status_code
        if status == httpx.codes.NOT_MODIFIED and self.known:
            return self.known
        answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status in _PASSING_STATUSES:
            pause = response.headers.get("Retry-After", "")
            raise _PassingFault(answer, int(pause) if pause.isdecimal() else 0)
        if status != httpx.codes.OK:
            raise self._refusal(answer)
        with self.slot.draft() as draft:
            self._save(response, draft)
            copy = Copy(self._check(response, draft), _conditions(response))
            self.slot.keep(draft, copy)
        return copy

    def _save(self, response: httpx.Response, draft: Path) -> None:
        length = int(response.headers.get("Content-Length", 0))
        limits.BYTES.check(length, self.name)
        with draft.open("wb") as file, _progress() as progress:
            bar = progress.add_task("", total=length or None)
            for piece in response.iter_bytes():
                file.write(piece)
                limits.BYTES.check(file.tell(), self.name)
                progress.update(bar, completed=response.num_bytes_downloaded)

    def _check(self, response: httpx.Response, draft: Path) -> str:
        with draft.open("rb") as stream:
            form, sha256 = format_of(stream), digest(stream)
            stream.seek(max(stream.tell() - 2, 0))
            ends_a_line = stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))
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

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, httpx.TimeoutException):
            return _PassingFault(f"no answer in {self.settings.timeout:g} s (download.timeout)")
        if _was_caused_by(error, ssl.SSLCertVerificationError):
            return self._refusal("its certificate is not trusted; SSL_CERT_FILE can name your own")
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            return _PassingFault("the server cannot be reached")
        if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError | httpx.DecodingError):
            return _PassingFault("the download was cut off")
        if isinstance(error, httpx.TooManyRedirects):
            return self._refusal("it redirects without end")
        return self._refusal("it is not a valid http or https address")

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot download {self.name}: {reason}. Check the address.")


def _conditions(response: httpx.Response) -> dict[str, str]:
    """A time in whole seconds proves nothing about a file that changed in this very second."""
    headers = response.headers
    return {
        condition: headers[name]
        for name, condition in _VALIDATORS.items()
        if headers.get(name) not in (None, headers.get("Date"))
    }


def _was_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    while error is not None and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error is not None


def _progress() -> Progress:
    columns = ("Downloading", BarColumn(), DownloadColumn(), TransferSpeedColumn())
    quiet = not sys.stderr.isatty()
    console = Console(stderr=True, quiet=quiet)
    return Progress(*columns, console=console, transient=True, disable=quiet)


@contextmanager
def _without_request_log() -> Iterator[None]:
    """httpx logs each address in full, token and all."""

    def only_warnings(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    logger = logging.getLogger("httpx")
    logger.addFilter(only_warnings)
    try:
        yield
    finally:
        logger.removeFilter(only_warnings)
