"""This module reads the user's templates and rubrics from their files."""

from pathlib import Path

from evalcluster.errors import UsageError

_LARGEST_TEXT_BYTES = 1_000_000


def read_text(file: str) -> str:
    """Return the text of a template or a rubric, or raise a UsageError if it has none."""
    path = Path(file).expanduser()
    try:
        if path.stat().st_size > _LARGEST_TEXT_BYTES:
            raise UsageError(f"{file} is too large for a template or a rubric: the limit is 1 MB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read the template or rubric {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not text in UTF-8. Save it as that.") from None
    if not text.strip():
        raise UsageError(f"{file} is empty.")
    if "\0" in text:
        raise UsageError(f"{file} is not text in UTF-8: it has NUL characters. Save it as UTF-8.")
    return text.strip()
