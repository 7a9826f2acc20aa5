"""This module provides the user's console, and sends libraries' own output to the log."""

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


class _BrokenPipeSafeConsole(Console):
    """This console goes quiet, and does not exit, when its reader closes the pipe."""

    def on_broken_pipe(self) -> None:
        """Discard further output, since a reader such as `head` must not stop a sweep."""
        self.quiet = True
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def make_console(file: TextIO | None = None) -> Console:
    """Return a console that ignores markup and emoji codes, so that users' text stays text."""
    return _BrokenPipeSafeConsole(file=file, markup=False, emoji=False, highlight=False)


def live(console: Console, renderable: RenderableType = "") -> Live:
    """Return a display that is redrawn in place.

    Its redirection is off, since Rich would otherwise pull the log back onto the screen.
    """
    return Live(
        renderable, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )


def busy(console: Console, activity: str) -> Live:
    """Return a spinner that names an activity, and disappears when the activity ends."""
    return live(console, Spinner("dots", Text(activity)))


@contextmanager
def quiet_libraries(log_file: Path | str = os.devnull) -> Iterator[Console]:
    """Send all output to the log, except what is printed on the console that is yielded.

    File descriptors are swapped, since Ray's and vLLM's processes inherit them.
    """
    with ExitStack() as stack:
        screen = sys.stdout
        if _writes_to_descriptor_one(screen):
            copy = os.fdopen(os.dup(1), "w", encoding=screen.encoding, errors="replace")
            screen = stack.enter_context(copy)
        log = stack.enter_context(Path(log_file).open("ab"))
        for descriptor, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
            stack.enter_context(_redirected_descriptor(log.fileno(), descriptor, stream))
        # A notebook's streams have no descriptors.
        stack.enter_context(redirect_stdout(sys.__stdout__))
        stack.enter_context(redirect_stderr(sys.__stderr__))
        yield make_console(screen)


@contextmanager
def _redirected_descriptor(target: int, descriptor: int, stream: TextIO | None) -> Iterator[None]:
    """Make a file descriptor write to `target` for a while, flushing its stream at each switch."""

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
