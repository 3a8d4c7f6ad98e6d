"""The server's process: `python -m knnflow.server.child`, started in the server's folder.

It prints one line, its port or why it failed, and ends when its standard input gives a line or
closes. With a port as its argument it is Prefect's whole server, else the part that one run needs.
"""

import gc
import os
import socket
import sys
import threading
import time

from knnflow.errors import KnnflowError
from knnflow.server import lifeline
from knnflow.server.environment import LOOPBACK
from knnflow.server.process import STOP_SECONDS

serving = threading.Event()
stopping = threading.Event()


def main(port: int | None) -> None:
    os.umask(0o077)
    lifeline.on_parent_exit(_stop)
    listener = _listen(port or 0)

    gc.disable()  # Imports make no garbage worth the passes over them.
    from knnflow.server import api, database

    database.prepare()
    app = api.for_one_run() if port is None else api.whole()
    gc.freeze()
    gc.enable()

    def ready() -> None:
        serving.set()
        print(listener.getsockname()[1], flush=True)

    api.serve(app, listener, ready, stopping)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise KnnflowError(f"Cannot listen on port {port}: {error.strerror}.") from None
    # asyncio does not set this on a socket that it did not make, and every answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _stop() -> None:
    stopping.set()
    if serving.is_set():
        time.sleep(STOP_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]) if sys.argv[1:] else None)
    except KnnflowError as error:
        print(error, flush=True)
    os._exit(0)  # All is committed, and taking the modules apart is slow.
