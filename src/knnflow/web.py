"""The HTTP client for whatever lies beyond this machine, set up as the system's browser is.

Addresses often hold secrets, so nothing here logs or quotes one.
"""

import logging
import os
import ssl
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
import truststore

# urllib's own `getproxies` forgets the system's settings as soon as `no_proxy` is set.
if sys.platform == "win32":
    from urllib.request import getproxies_registry as system_proxies
    from urllib.request import proxy_bypass_registry as system_bypasses
elif sys.platform == "darwin":
    from urllib.request import getproxies_macosx_sysconf as system_proxies
    from urllib.request import proxy_bypass_macosx_sysconf as system_bypasses
else:
    from urllib.request import getproxies as system_proxies
    from urllib.request import proxy_bypass as system_bypasses

LOOPBACK = frozenset({"127.0.0.1", "::1", "localhost"})
PROXY_LOGIN = (
    "the proxy wants a login (407); set HTTPS_PROXY or HTTP_PROXY to "
    "http://user:password@proxy:port"
)


@contextmanager
def client(timeout: float) -> Iterator[httpx.Client]:
    """A client that trusts the system's certificate authorities and goes through its proxy."""
    with _without_request_log(), httpx.Client(transport=_Routes(), timeout=timeout) as opened:
        yield opened


def reason(error: Exception) -> str:
    """Why a request failed, in words that leave out its address."""
    if isinstance(error, httpx.TimeoutException):
        return "the server did not answer in time"
    if _is_untrusted(error):
        return (
            "its certificate is not trusted; install your organisation's certificate authority "
            "on this machine, or name its file in SSL_CERT_FILE"
        )
    if isinstance(error, httpx.ProxyError):
        return PROXY_LOGIN if _wants_login(error) else "the proxy does not let it through"
    if isinstance(error, httpx.ConnectError):
        return "the server cannot be reached"
    if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError):
        return "the connection was cut off"
    if isinstance(error, httpx.TooManyRedirects):
        return "it redirects without end"
    return "it, or the proxy's address, is not a valid http or https address"


def is_transient(error: Exception) -> bool:
    """Whether the same request may succeed a moment later."""
    kinds = httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError
    return isinstance(error, kinds) and not (_is_untrusted(error) or _wants_login(error))


class _Routes(httpx.BaseTransport):
    """Chooses the proxy for each request, since a redirect may leave the intranet or enter it."""

    def __init__(self) -> None:
        self._opened: list[httpx.HTTPTransport] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self._opened.append(httpx.HTTPTransport(_trust(), proxy=_proxy_for(request.url)))
        return self._opened[-1].handle_request(request)

    def close(self) -> None:
        for transport in self._opened:
            transport.close()


def _trust() -> ssl.SSLContext:
    if os.environ.get("SSL_CERT_FILE"):  # OpenSSL reads it; the stores of Windows and macOS do not.
        return ssl.create_default_context()
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy_for(url: httpx.URL) -> str | None:
    """The proxy that the environment names or, failing that, the one in the system's settings."""
    host, proxies = url.netloc.decode(), urllib.request.getproxies_environment()
    if url.host in LOOPBACK or urllib.request.proxy_bypass_environment(host):  # type: ignore[attr-defined]
        return None
    if not proxies.keys() & {url.scheme, "all"}:
        proxies = {} if system_bypasses(host) else system_proxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _is_untrusted(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _wants_login(error: Exception) -> bool:
    return isinstance(error, httpx.ProxyError) and str(error).startswith("407")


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
