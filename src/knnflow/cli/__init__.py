"""The command line: parsing and printing only. A command imports what it needs when it runs."""

import gc
import io
import os
import sys

from knnflow.errors import KnnflowError, explanation

_INTERRUPTED = 130


def main() -> None:
    # knnflow runs its own threads, and BLAS's would only spin beside them.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Most objects come from imports and live to the end, so collecting them is wasted time.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file in a code page that lacks most of the world's letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status."""
    from cyclopts import CycloptsError

    from knnflow.cli.app import app
    from knnflow.cli.output import complain

    try:
        return (
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
            or 0
        )
    except CycloptsError as error:
        complain(f"{error} See `knnflow --help`.")
        return 2
    except KnnflowError as error:
        complain(str(error))
        return error.exit_status
    except KeyboardInterrupt:
        complain("Interrupted.")
        return _INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, MemoryError) as error:
        complain(explanation(error) or str(error))
        return 1
