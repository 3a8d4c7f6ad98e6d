"""The server's process."""

import asyncio
import gc
import os
import socket
import sys
import threading

gc.disable()
os.umask(0o077)
import filelock
import uvicorn
from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface

with filelock.FileLock("migration.lock"):
    if not os.path.exists("migrated"):
        asyncio.run(provide_database_interface().create_db())
        open("migrated", "w").close()
listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_level="warning"))


def watch() -> None:
    sys.stdin.readline()
    server.should_exit = True


threading.Thread(target=watch, daemon=True).start()
print(listener.getsockname()[1], flush=True)
server.run([listener])
os._exit(0)
