"""This module defines the errors that are reported to the user without a traceback."""

import errno
import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from evalcluster.redaction import redact

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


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
    if nearest := get_close_matches(str(typed).lower(), names, n=1):
        return UsageError(f"Unknown {what} '{typed}'. Did you mean '{nearest[0]}'?")
    return UsageError(f"Unknown {what} '{typed}'. Choose from: {', '.join(names) or 'none'}.")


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
    logging.getLogger("evalcluster").error("%s\n%s", message, redact(traceback.format_exc()))
