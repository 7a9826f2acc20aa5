"""The kinds of failure that are told to the user without a traceback."""

import errno
import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from evalcluster.privacy import redact

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class UsageError(Exception):
    """The user's mistake. The message names the cause and, where it can, the fix."""


class MissingDataError(UsageError):
    """`data_dir` has no files for a benchmark. The sweep's other benchmarks go on."""


class ModelError(Exception):
    """A model cannot go on. Its unfinished cells fail, and the sweep continues without it."""


class WorkerLostError(ModelError):
    """Another try may get further."""


class EngineCrashError(ModelError):
    """A call has left its engine unusable, where a fresh one could go on."""


def unknown(what: str, typed: str, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, suggesting the nearest or else listing them all."""
    names = sorted(known)
    if nearest := get_close_matches(str(typed).lower(), names, n=1):
        return UsageError(f"Unknown {what} '{typed}'. Did you mean '{nearest[0]}'?")
    return UsageError(f"Unknown {what} '{typed}'. Choose from: {', '.join(names) or 'none'}.")


def describe(error: BaseException) -> str:
    """An exception in one line; the log has the rest."""
    first_line: str = redact(str(error).strip().partition("\n")[0])
    if isinstance(error, UsageError | ModelError):
        return first_line
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def plugins_among(*parts: object) -> list[type]:
    classes = [type(part) for part in parts if part is not None]
    return [cls for cls in classes if not cls.__module__.startswith("evalcluster.")]


@contextmanager
def blame_plugins(*parts: object) -> Iterator[None]:
    """Where any of these objects is a plug-in, an exception is its author's mistake."""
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
    """Logs the exception that is being handled, less any credentials in it."""
    logging.getLogger("evalcluster").error("%s\n%s", message, redact(traceback.format_exc()))
