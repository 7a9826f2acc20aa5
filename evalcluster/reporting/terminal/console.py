"""The user's console, with the libraries' own output sent elsewhere."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TextIO

from rich.console import Console, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that went away, as `head` does, is no reason to stop a sweep."""
        self.quiet = True
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def make_console(file: TextIO | None = None) -> Console:
    # No markup or emoji codes, so that users' text stays text.
    return _Console(file=file, markup=False, emoji=False, highlight=False)


def live(console: Console, renderable: RenderableType = "") -> Live:
    """A line that is redrawn in place. By default Rich would pull the log back on screen."""
    return Live(
        renderable, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )


def busy(console: Console, activity: str) -> Live:
    return live(console, Spinner("dots", Text(activity)))


@contextmanager
def quiet_libraries(log_file: Path | str = os.devnull) -> Iterator[Console]:
    """Sends all output to the log but what is printed on the console that this yields.

    It swaps file descriptors, since Ray's and vLLM's processes inherit those.
    """
    with ExitStack() as stack:
        screen = sys.stdout
        if _writes_to_descriptor_one(screen):
            copy = os.fdopen(os.dup(1), "w", encoding=screen.encoding, errors="replace")
            screen = stack.enter_context(copy)
        log = stack.enter_context(Path(log_file).open("ab"))
        for descriptor, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
            stack.enter_context(_pointed_at(log.fileno(), descriptor, stream))
        # A notebook's streams have no descriptors.
        stack.enter_context(redirect_stdout(sys.__stdout__))
        stack.enter_context(redirect_stderr(sys.__stderr__))
        yield make_console(screen)


@contextmanager
def _pointed_at(target: int, descriptor: int, stream: TextIO | None) -> Iterator[None]:
    def point(at: int) -> None:
        if stream:
            stream.flush()
        os.dup2(at, descriptor)

    saved = os.dup(descriptor)
    point(target)
    try:
        yield
    finally:
        point(saved)
        os.close(saved)


def _writes_to_descriptor_one(stream: TextIO) -> bool:
    try:
        return stream.fileno() == 1
    except OSError:
        return False
