"""This module defines the errors that are reported to the user without a traceback."""

import errno
import logging
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from evalcluster.redaction import redact

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# These are the control characters except the tab and the newline, the marks that reorder a line's
# text, and the halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class UsageError(Exception):
    """A usage error is the user's mistake. Its message names the cause and, if it can, the fix."""


class PluginNotNamedError(UsageError):
    """This error means that a stored run needs a plug-in that the command did not name."""


class RemoteStorageError(OSError):
    """This error means that an `output_dir` in a bucket could not be read or written."""


class ModelError(Exception):
    """This error means that a model cannot continue.

    The model's unfinished cells fail, and the sweep continues without it.
    """


class WorkerLostError(ModelError):
    """This error means that a process that ran a model was lost, so a retry may succeed."""


class EngineCrashError(ModelError):
    """This error means that a call left its engine unusable, but a new engine could continue."""


def unknown(what: str, typed: str, known: Iterable[str]) -> UsageError:
    """Return a UsageError which says that the name `typed` is not one of the `known` names.

    `what` is the kind of thing named, such as "benchmark". The message suggests the closest known
    name, or lists them all if none is close.
    """
    names = sorted(known)
    if meant := nearest(typed, names):
        return UsageError(f"Unknown {what} '{typed}'. Did you mean '{meant}'?")
    return UsageError(f"Unknown {what} '{typed}'. Choose from: {', '.join(names) or 'none'}.")


def nearest(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like `typed`, whatever their case, if any is close."""
    typed, names = str(typed).lower(), {name.lower(): name for name in sorted(known)}
    # Letters that are typed in the wrong order are the likeliest slip, as in "modle".
    shuffled = [name for name in names if sorted(name) == sorted(typed)]
    close = get_close_matches(typed, shuffled, n=1) or get_close_matches(typed, names, n=1)
    return names[close[0]] if close else None


def printable(text: str) -> str:
    """Return a text with the characters that a terminal would obey written out, as in "\\x1b"."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


@contextmanager
def showable_errors() -> Iterator[None]:
    """Hide the secrets in an error for the user that the `with` block raises, and escape it."""
    try:
        yield
    except (UsageError, RemoteStorageError) as error:
        error.args = (printable(redact(str(error))),)
        raise


def describe(error: BaseException) -> str:
    """Return a one-line description of an exception, with credentials hidden."""
    first_line: str = redact(str(error).strip().partition("\n")[0])
    if isinstance(error, UsageError | ModelError | RemoteStorageError):
        return first_line
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def plugins_among(*parts: object) -> list[type]:
    """Return the classes of those objects that are plug-ins, meaning not defined in evalcluster."""
    classes = [type(part) for part in parts if part is not None]
    return [cls for cls in classes if not cls.__module__.startswith("evalcluster.")]


@contextmanager
def blame_plugins(*parts: object) -> Iterator[None]:
    """Report an exception in the `with` block as a plug-in's fault, if one of `parts` is a plug-in.

    `parts` are the objects that the block uses, and a plug-in is one whose class is defined outside
    evalcluster. The exception then becomes a UsageError that names the class and its failing line.
    If there is no plug-in, the exception is raised unchanged.
    """
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        if not (plugins := plugins_among(*parts)):
            raise
        modules = {cls.__module__ for cls in plugins}
        lines = [
            f" at {frame.f_code.co_filename}:{line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") in modules
        ]
        names = " or ".join(f"{cls.__module__}.{cls.__name__}" for cls in plugins)
        raise UsageError(f"{names} failed{''.join(lines[-1:])}. {describe(error)}") from error


def log_exception(message: str) -> None:
    """Log the exception that is being handled, with any credentials in it hidden."""
    text = printable(redact(f"{message}\n{traceback.format_exc()}"))
    logging.getLogger("evalcluster").error("%s", text)
