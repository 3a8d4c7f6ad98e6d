import hashlib
import logging
import os
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knnflow.config.secrets import redacted
from knnflow.config.settings import Download
from knnflow.dataset.sources import download, fetch
from knnflow.dataset.sources.cache import prune_downloads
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

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "FIRST_PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.requests, server.closing = [(200, {}, TABLE)], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/table.csv"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.closing.set()
        server.shutdown()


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
        assert {path.stat().st_mode & 0o077 for path in [cache, *cache.iterdir()]} == {0}


def test_the_cache_is_revalidated(get, server, cache):
    server.answers = [(200, {"ETag": '"1"'}, TABLE), (304, {}, b""), (200, {}, TABLE * 2)]
    assert get() == get()
    assert server.requests[1][1]["If-None-Match"] == '"1"'
    assert get().content.read_bytes() == TABLE * 2
    assert len(list(cache.glob("*.table"))) == 1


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
    seen = [repr(get(url)), *(f"{path}{path.read_text()}" for path in cache.iterdir())]
    for address in (url, url, url.replace("http", "ftp")):
        with pytest.raises(KnnflowError) as error:
            get(address, retries=0)
        assert error.value.__context__ is None
        seen += traceback.format_exception(error.value)
    assert server.requests[0][0].endswith("?key=s3cret")
    assert "s3cret" not in "".join([*seen, caplog.text])


def test_addresses_that_differ_only_in_a_hidden_part_are_kept_apart(server, cache):
    server.answers = [(200, {}, TABLE), (200, {}, TABLE * 2)]
    sources = fetch([f"{server.url}?month={month}" for month in (1, 2)], Download(), cache)
    assert [source.content.read_bytes() for source in sources] == [TABLE, TABLE * 2]


def test_pruning_keeps_the_sources_in_use_and_what_is_not_ours(get, server, cache):
    url = f"{server.url}?key=s3cret"
    used, stale = get(url).content, get().content
    abandoned, running = (used.with_suffix(f".{name}.part") for name in ("old", "new"))
    for path in (abandoned, running, cache / "mine.csv"):
        path.touch()
    os.utime(abandoned, (0, 0))
    assert {stale, abandoned} < set(prune_downloads(cache, [redacted(url)]))
    assert {used, running, cache / "mine.csv"} < set(cache.iterdir())
    assert len(list(cache.iterdir())) == 4
