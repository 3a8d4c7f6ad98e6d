"""Child processes that outlast a Ctrl-C, and never their parent.

The parent holds the child's standard input open, and the system closes it however the parent ends.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any


def start(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[str]":
    """Run a module that calls `on_parent_exit`. Ctrl-C reaches only the parent, which ends it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # The same, on Windows.
        **options,
    )


def on_parent_exit(action: Callable[[], object]) -> None:
    """Act, on a thread, as soon as the parent writes to this process or ends."""
    # On Windows, loading a library touches standard input, and would wait for this read to end.
    line = os.dup(sys.stdin.fileno())
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait() -> None:
        os.read(line, 1)
        action()

    threading.Thread(target=wait, daemon=True).start()
