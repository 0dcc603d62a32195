"""The command line. Each command is a module with a `run`, imported only when it is called."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from kaiki.cli.arguments import chosen_language, parse
from kaiki.cli.console import Console
from kaiki.errors import KaikiError
from kaiki.messages import Message

REFUSED = 2
# As a shell reports a program that a signal has ended.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. Without `argv`, the process is Kaiki's own."""
    try:
        if argv is None:
            _set_up_process()
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    finally:
        if argv is None:
            _wind_up_process()


def _run(argv: list[str]) -> int:
    console = Console(chosen_language(argv))
    with ExitStack() as stack:
        return _run_command(argv, console, stack)


def _run_command(argv: list[str], console: Console, stack: ExitStack) -> int:
    try:
        with console.session():
            arguments = parse(argv, console.lang)
            # It lasts until the warnings and any refusal have been printed.
            stack.enter_context(arguments.advice.speaking())
            _hear_ctrl_c_while_waiting()
            import_module(f"kaiki.cli.{arguments.command}").run(arguments, console)
    except SystemExit as stop:  # after --help, or a request to terminate
        return int(stop.code or 0)
    except KaikiError as error:
        console.refuse(error.message)
    except MemoryError:
        console.refuse(Message("There is not enough memory. Add --stream, or use fewer columns or levels."))
    else:
        return 0
    return REFUSED


def _set_up_process() -> None:
    # Kaiki runs its own threads, and starting the idle ones of BLAS would delay every small fit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make some 100,000 objects and no garbage, which the default would search again and again.
    gc.set_threshold(200_000)
    # Leave by an exception, so that no draft of an output stays behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))


def _hear_ctrl_c_while_waiting() -> None:
    """Every command needs Polars, whose signal handler would resume a wait on a pipe."""
    import polars  # noqa: F401

    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _wind_up_process() -> None:
    gc.freeze()  # the system frees memory faster than a last collection does
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try once more as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
