"""The installed Firefox, which Playwright cannot drive, through WebDriver BiDi."""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect


class FirefoxPage:
    """As much of Playwright's page as the tests of the layout use."""

    def __init__(self, socket):
        self.socket, self.ids = socket, count(1)
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.ids), "method": method, "params": params}))
        answer = json.loads(self.socket.recv(120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, script):
        found = self.send(
            "script.evaluate",
            expression=f"Promise.resolve({script}).then((value) => JSON.stringify(value ?? null))",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])


@contextmanager
def firefox_page(program, profile):
    # Left alone, Firefox calls its makers as it starts.
    offline = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
    (profile / "user.js").write_text(offline, "utf-8")
    options = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
