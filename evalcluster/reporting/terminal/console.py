"""This module creates the Rich console, and diverts what libraries print to a log file."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text

from evalcluster.errors import UsageError, printable
from evalcluster.paths import OutputPath, RemotePath, local_copy
from evalcluster.redaction import redact_file
from evalcluster.store.files import copy_file


class _LiteralConsole(Console):
    """This console shows control characters as text, and outlives the pipe that it writes to."""

    def render_str(self, text: str, **options: Any) -> Text:
        """Escape a string before Rich measures it, so that a table makes room for the escapes."""
        return super().render_str(printable(text), **options)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        """Escape a styled text. Whatever is printed, each piece of its text passes through here."""
        if (
            isinstance(renderable, Text)
            and (plain := printable(renderable.plain)) != renderable.plain
        ):
            renderable = renderable.copy()
            renderable.plain = plain
        return super().render(renderable, options)

    def on_broken_pipe(self) -> None:
        """Discard all further output, so that a pipe to `head`, say, cannot end a sweep."""
        self.quiet = True
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


def make_console(file: TextIO | None = None) -> Console:
    """Return a Rich console that prints text literally, without markup, emoji or highlighting.

    Otherwise, Rich would interpret "[bold]" or ":smile:" in a user's data or names, and the
    terminal would obey any escape sequence there.
    """
    return _LiteralConsole(file=file, markup=False, emoji=False, highlight=False)


def live(console: Console, renderable: RenderableType = "") -> Live:
    """Return a Rich `Live` display, which is redrawn in place and is erased when it stops.

    By default, `Live` captures stdout and stderr and prints them on its console. That is turned off
    here, since it would show the library output that `quiet_libraries` sends to a log file.
    """
    return Live(
        renderable, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    )


def busy(console: Console, activity: str) -> Live:
    """Return a spinner that names an activity, and disappears when the activity ends."""
    return live(console, Spinner("dots", Text(activity)))


@contextmanager
def quiet_libraries(log_file: OutputPath = Path(os.devnull)) -> Iterator[Console]:
    """Send stdout and stderr to `log_file`, and yield a console that writes to the original stdout.

    File descriptors 1 and 2 are redirected, and not only Python's streams, since the processes that
    Ray and vLLM start inherit the descriptors. Any secret that they print is hidden afterwards.
    """
    with ExitStack() as stack:
        screen = sys.stdout
        if _writes_to_descriptor_one(screen):
            copy = os.fdopen(os.dup(1), "w", encoding=screen.encoding, errors="replace")
            screen = stack.enter_context(copy)
        if isinstance(log_file, RemotePath):
            log_file = stack.enter_context(_uploaded_at_the_end(log_file))
        log = stack.enter_context(log_file.open("ab"))
        stack.callback(redact_file, log_file)
        for descriptor, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
            stack.enter_context(_redirected_descriptor(log.fileno(), descriptor, stream))
        # A notebook's streams have no descriptors.
        stack.enter_context(redirect_stdout(sys.__stdout__))
        stack.enter_context(redirect_stderr(sys.__stderr__))
        yield make_console(screen)


@contextmanager
def _uploaded_at_the_end(log_file: RemotePath) -> Iterator[Path]:
    """Yield a local copy of a log in a bucket, where a file cannot be appended to, and upload it.

    If the bucket cannot be reached at the end, the copy is left in the temporary folder.
    """
    scratch = Path(tempfile.mkdtemp(prefix="evalcluster"))
    copy = local_copy(log_file, scratch) if log_file.exists() else scratch / log_file.name
    try:
        yield copy
    finally:
        try:
            copy_file(copy, log_file)
        except (OSError, UsageError):
            print(f"The log could not be uploaded, and is in {copy}.", file=sys.stderr)
        else:
            shutil.rmtree(scratch)


@contextmanager
def _redirected_descriptor(target: int, descriptor: int, stream: TextIO | None) -> Iterator[None]:
    """Redirect the file descriptor `descriptor` to the descriptor `target` inside a `with` block.

    `stream` is the Python stream that writes to `descriptor`. It is flushed on entry and on exit,
    so that buffered text goes where it was meant to.
    """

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
