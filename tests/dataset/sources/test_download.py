import email.utils
import gzip
import hashlib
import logging
import os
import selectors
import socket
import ssl
import threading
import time
import traceback
from base64 import b64decode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from knnflow import disk, web
from knnflow.config.secrets import redacted
from knnflow.config.settings import Download
from knnflow.dataset.sources import download, fetch
from knnflow.dataset.sources.cache import forget_downloads, prune_downloads
from knnflow.errors import InputError, KnnflowError

TABLE = b"x,class\n1.5,B\n2.5,M\n"
SHA256 = hashlib.sha256(TABLE).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Gives the server's next answer, and its last one from then on."""

    def do_GET(self):
        answers = self.server.answers
        self.server.requests.append((self.path, self.headers))
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        if status is None:
            self.server.closing.wait()
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        """As a proxy, which leads only to the port that the test allows."""
        self.server.requests.append((self.path, self.headers))
        self.send_response(status := self.server.answers[0][0])
        self.end_headers()
        if status != 200:
            return
        with (
            socket.create_connection(self.server.leads_to) as far,
            selectors.DefaultSelector() as ends,
            suppress(ConnectionError),
        ):
            ends.register(self.connection, selectors.EVENT_READ, far)
            ends.register(far, selectors.EVENT_READ, self.connection)
            while data := (end := ends.select()[0][0]).fileobj.recv(65536):
                end.data.sendall(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.requests, server.closing = [(200, {}, TABLE)], [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/table.csv"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "FIRST_PAUSE", 0)
    with serving() as server:
        yield server


@pytest.fixture
def hospital(tmp_path, monkeypatch):
    """An HTTPS server whose certificate comes from a private authority."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(file := tmp_path / "authority.pem")
    with serving(tls) as server:
        server.trust = lambda: monkeypatch.setenv("SSL_CERT_FILE", str(file))
        yield server


@pytest.fixture
def proxy(hospital, monkeypatch):
    """A proxy on the way to the hospital, which is no longer taken for this machine."""
    monkeypatch.setattr(web, "LOOPBACK", ())
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    hospital.trust()
    with serving() as server:
        server.leads_to, server.address = hospital.server_address, f"127.0.0.1:{server.server_port}"
        yield server


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "downloads"


@pytest.fixture
def get(server, cache):
    return lambda url=server.url, **settings: fetch([url], Download(**settings), cache)[0]


def test_a_download_is_kept_for_its_owner_alone(get, server, cache):
    source = get(sha256=SHA256.upper())
    assert (source.name, source.sha256, source.content.read_bytes()) == (server.url, SHA256, TABLE)
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in [cache, *cache.rglob("*")]} == {0}


def test_the_cache_is_revalidated(get, server, cache):
    server.answers = [(200, {"ETag": '"1"'}, TABLE), (304, {}, b""), (200, {}, TABLE * 2)]
    assert get() == get()
    assert server.requests[1][1]["If-None-Match"] == '"1"'
    assert get().content.read_bytes() == TABLE * 2
    assert len(list(cache.rglob("*.table"))) == 1


def test_a_damaged_copy_is_fetched_again(get, server):
    server.answers = [(200, {"ETag": '"1"'}, TABLE)]
    get().content.write_bytes(b"x")
    assert get().content.read_bytes() == TABLE
    assert "If-None-Match" not in server.requests[1][1]


@pytest.mark.parametrize(
    "fault",
    [
        (503, {}, b""),
        (429, {"Retry-After": "0"}, b""),
        (200, {"Content-Length": len(TABLE)}, TABLE[:14]),
        (200, {"Content-Length": None}, TABLE[:-3]),
        (200, {"Content-Encoding": "gzip"}, gzip.compress(TABLE * 99, mtime=0)[:-12]),
        (None, {}, b""),
    ],
)
def test_passing_faults_are_retried_and_never_kept(get, server, cache, fault):
    timeout = 0.1 if fault[0] is None else 30
    server.answers = [fault]
    with pytest.raises(KnnflowError, match="Try again later"):
        get(retries=1, timeout=timeout)
    assert list(cache.glob("*")) == []
    server.answers = [fault, (200, {}, TABLE)]
    assert get(retries=10, timeout=timeout).sha256 == SHA256


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, {}, b""), "404 Not Found"),
        ((401, {}, b""), "401"),
        ((206, {}, TABLE), "206"),
        ((200, {}, b"\n<!DOCTYPE html><title>Sign in</title>"), "web page"),
        ((200, {"Content-Length": 10**12}, b""), "more than the limit"),
    ],
)
def test_lasting_faults_are_not_retried(get, server, cache, answer, cause):
    server.answers = [answer]
    with pytest.raises(InputError, match=cause):
        get()
    assert (len(server.requests), list(cache.glob("*"))) == (1, [])


def test_a_table_that_no_longer_matches_its_pin_stops_the_run(get, server):
    server.answers = [(200, {}, TABLE), (200, {}, TABLE * 2)]
    kept = get(sha256=SHA256)
    with pytest.raises(InputError, match=f"not the pinned {SHA256}"):
        get(sha256=SHA256)
    assert kept.content.read_bytes() == TABLE


def test_only_a_pinned_copy_stands_in_for_a_server_that_is_down(get, server):
    server.answers = [(200, {}, TABLE), (503, {}, b"")]
    assert get() == get(sha256=SHA256, retries=0)
    with pytest.raises(KnnflowError, match="503"):
        get(retries=0)


def test_redirects_are_followed(get, server):
    server.answers = [(302, {"Location": "/moved.csv"}, b""), (200, {}, TABLE)]
    assert get().sha256 == SHA256
    assert server.requests[1][0] == "/moved.csv"


@pytest.mark.parametrize("token", ["s3cret", "${TOKEN}"])
def test_a_secret_goes_to_the_server_alone(get, server, cache, token, monkeypatch, caplog):
    monkeypatch.setenv("TOKEN", "s3cret")
    caplog.set_level(logging.INFO)
    url = server.url.replace("//", f"//me:{token}@") + f"?key={token}"
    server.answers = [(200, {}, TABLE), (403, {}, b""), (200, {"Content-Length": 99}, b"")]
    seen = [repr(get(url)), *(f"{path}{path.read_text()}" for path in cache.glob("*/*"))]
    for address in (url, url, url.replace("http", "ftp")):
        with pytest.raises(KnnflowError) as error:
            get(address, retries=0)
        assert error.value.__context__ is None
        seen += traceback.format_exception(error.value)
    assert server.requests[0][0].endswith("?key=s3cret")
    assert "s3cret" not in "".join([*seen, caplog.text])


def test_an_address_whose_secret_was_not_stored_is_not_asked(get, server):
    with pytest.raises(InputError, match=r"was not stored.*\$\{VAR\}"):
        get(redacted(f"{server.url}?key=s3cret"))
    assert server.requests == []


def test_addresses_that_differ_only_in_a_hidden_part_are_kept_apart(server, cache):
    server.answers = [(200, {}, TABLE), (200, {}, TABLE * 2)]
    sources = fetch([f"{server.url}?month={month}" for month in (1, 2)], Download(), cache)
    assert [source.content.read_bytes() for source in sources] == [TABLE, TABLE * 2]


def test_pruning_keeps_the_sources_in_use_and_what_is_not_ours(get, server, cache):
    url = f"{server.url}?key=s3cret"
    used, stale = get(url).content, get().content
    abandoned, running = (used.with_name(disk.LEFTOVER + name) for name in ("old", "new"))
    first_release = cache / f"{used.parent.name}-0-0.table"
    for path in (abandoned, running, first_release, cache / "mine.csv"):
        path.touch()
    os.utime(abandoned, (0, 0))
    assert {stale, abandoned, first_release} < set(prune_downloads(cache, [redacted(url)]))
    assert set(cache.iterdir()) == {used.parent, cache / "mine.csv"}
    assert {used, running} < set(used.parent.iterdir())


def test_forgetting_a_source_leaves_no_copy_of_it(get, server, cache):
    url = f"{server.url}?key=s3cret"
    gone, other = get(url).content, get().content
    gone.with_name(f"{disk.LEFTOVER}draft").touch()
    (cache / f"{gone.parent.name}-0-0.table").touch()
    assert gone in forget_downloads(cache, [redacted(url)])
    assert list(cache.iterdir()) == [other.parent]


@pytest.mark.parametrize(
    "answer", [(203, {}, TABLE), (200, {"Content-Encoding": "gzip"}, gzip.compress(TABLE, mtime=0))]
)
def test_other_ways_to_send_the_whole_table(get, server, answer):
    server.answers = [answer]
    assert get().content.read_bytes() == TABLE


def test_a_validator_goes_only_to_the_address_that_issued_it(get, server):
    def latest(month, *answer):
        server.answers = [(302, {"Location": f"/{month}.csv"}, b""), answer]
        return get().content.read_bytes()

    validators = {"ETag": '"1"', "Last-Modified": "Wed, 01 Apr 2026 00:00:00 GMT"}
    assert latest("april", 200, validators, TABLE * 2) == TABLE * 2
    assert latest("april", 304, {}, b"") == TABLE * 2
    assert latest("march", 200, validators, TABLE) == TABLE
    asked = [[name for name in sent if name.startswith("If-")] for _, sent in server.requests]
    assert asked == [[], [], [], ["If-None-Match"], [], []]


def test_an_etag_goes_back_byte_for_byte(get, server):
    server.answers = [(200, {"ETag": '"m\xe4rz"'}, TABLE), (304, {}, b"")]
    assert get() == get()
    assert server.requests[1][1]["If-None-Match"] == '"m\xe4rz"'


@pytest.mark.parametrize("as_date", [False, True])
def test_the_pause_is_as_long_as_the_server_asks(get, server, monkeypatch, as_date):
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    asked = email.utils.formatdate(time.time() + 20, usegmt=True) if as_date else "20"
    server.answers = [(503, {"Retry-After": asked}, b""), (200, {}, TABLE)]
    assert get().sha256 == SHA256
    assert pauses == [pytest.approx(20, abs=9)]


def test_a_token_arrives_as_it_is(get, server, monkeypatch):
    monkeypatch.setenv("TOKEN", token := "a+b#c/d&e=f@g:h ü%")
    get(server.url.replace("//", "//me:${TOKEN}@") + "?key=${TOKEN}&format=csv")
    path, headers = server.requests[0]
    assert parse_qs(urlsplit(path).query) == {"key": [token], "format": ["csv"]}
    assert b64decode(headers["Authorization"].split()[1]).decode() == f"me:{token}"


def test_a_variable_may_hold_any_part_of_an_address(get, server, monkeypatch):
    parts = {
        "SITE": server.url.removesuffix("/table.csv"),
        "FILE": "a/b.csv",
        "SIGNED": "v=1&s=%2B",
    }
    for name, value in (parts | {"ESCAPED": "x%2By"}).items():
        monkeypatch.setenv(name, value)
    get("${SITE}/${FILE}?${SIGNED}&key=${ESCAPED}")
    assert server.requests[0][0] == "/a/b.csv?v=1&s=%2B&key=x%2By"


def test_a_private_certificate_authority_is_refused_until_it_is_trusted(get, hospital):
    with pytest.raises(InputError, match=r"certificate is not trusted.*SSL_CERT_FILE"):
        get(hospital.url)
    assert hospital.requests == []
    hospital.trust()
    assert get(hospital.url).content.read_bytes() == TABLE


def test_a_table_is_validated_from_behind_a_private_authority_and_a_proxy(
    cli, hospital, proxy, text, monkeypatch
):
    monkeypatch.setenv("https_proxy", proxy.address)
    monkeypatch.setenv("TOKEN", "a+b/c#")
    hospital.answers = [(200, {}, text.encode())]
    assert cli("validate", hospital.url + "?key=${TOKEN}", "--json").json["rows"] == 40
    assert [path for path, _ in hospital.requests] == ["/table.csv?key=a%2Bb%2Fc%23"]
    assert len(proxy.requests) == 1


def test_https_is_never_left_for_plain_http(get, hospital, server):
    hospital.trust()
    hospital.answers = [(302, {"Location": server.url}, b"")]
    with pytest.raises(InputError, match="from https to plain http"):
        get(hospital.url)
    assert server.requests == []


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(
    get, hospital, proxy, monkeypatch
):
    monkeypatch.setenv("https_proxy", proxy.address)
    assert (get(hospital.url).sha256, len(proxy.requests)) == (SHA256, 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert (get(hospital.url).sha256, len(proxy.requests)) == (SHA256, 1)


def test_no_proxy_does_not_hide_the_systems_proxy(get, hospital, proxy, monkeypatch):
    monkeypatch.setattr(web, "system_proxies", lambda: {"https": proxy.address})
    monkeypatch.setenv("no_proxy", "localhost")
    assert (get(hospital.url).sha256, len(proxy.requests)) == (SHA256, 1)


def test_a_proxy_that_wants_a_login_says_so(get, hospital, server, proxy, monkeypatch):
    monkeypatch.setenv("all_proxy", f"http://{proxy.address}")
    proxy.answers = [(407, {}, b"")]
    for url in (hospital.url, server.url):
        with pytest.raises(InputError, match="proxy wants a login"):
            get(url)
    assert len(proxy.requests) == 2


def test_this_machine_is_reached_without_the_proxy(get, server, monkeypatch):
    with serving() as proxy:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        get()
    assert (len(server.requests), proxy.requests) == (1, [])
