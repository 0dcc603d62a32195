"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kaiki.cli.console import Console
from kaiki.data.threads import watching
from kaiki.messages import Message

PATIENCE = 1.5  # seconds
_REDRAW = 0.1


class ProgressLine:
    """The work only stores where it is. Another thread draws that, so the bar moves during a long read."""

    def __init__(self, stage: Message) -> None:
        self.start(stage)

    def start(self, stage: Message) -> None:
        """Begin a stage whose length is not yet known."""
        self.stage = stage
        self.advance(0, None)

    def advance(self, done: int, total: int | None) -> None:
        """Say how much of the present pass over the rows is done."""
        self.position = done, total


@contextmanager
def showing_progress(console: Console, stage: Message, wanted: bool = True) -> Iterator[ProgressLine]:
    """Follow the passes that are made within the block, and erase the bar after it."""
    progress, finished = ProgressLine(stage), threading.Event()
    if not (wanted and console.err.isatty()):
        yield progress
        return
    painter = threading.Thread(target=_draw, args=(progress, console, finished), daemon=True)
    painter.start()
    try:
        with watching(progress.advance):
            yield progress
    finally:
        finished.set()
        painter.join()


def _draw(progress: ProgressLine, console: Console, finished: threading.Event) -> None:
    began = time.monotonic()
    if finished.wait(PATIENCE):
        return
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.fields[seconds]:.0f} s"),
        console=rich.console.Console(file=console.err),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(progress.stage.render(console.lang), total=None, seconds=PATIENCE)
    task = bar.tasks[0]
    with bar:
        while not finished.wait(_REDRAW):
            task.completed, task.total = progress.position
            task.description = progress.stage.render(console.lang)
            bar.update(task.id, seconds=time.monotonic() - began, refresh=True)
