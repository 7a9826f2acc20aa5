"""This module turns the arguments of a TRL reward function into rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalcluster.benchmarks.table.values import normalize_name
from evalcluster.errors import UsageError
from evalcluster.loaded.rows import JUDGED_FIELDS, Row

# TRL passes these lists beside the data set's columns.
_NOT_COLUMNS = ("completion_ids", "environments")


def reward_rows(
    prompts: Sequence[Any], completions: Sequence[Any], columns: Mapping[str, Any]
) -> list[Row]:
    """Return a row for each completion, with its prompt and its value in each of the columns."""
    if len(prompts) != len(completions):
        raise UsageError(f"There are {len(prompts)} prompts and {len(completions)} completions.")
    kept = {
        name: values
        for name, values in columns.items()
        if isinstance(values, list | tuple)
        and len(values) == len(prompts)
        and normalize_name(name) not in (*_NOT_COLUMNS, *JUDGED_FIELDS)
    }
    return [
        {name: values[n] for name, values in kept.items()}
        | {"prompt": _turns(prompt, "user"), "response": _turns(completion, "assistant")}
        for n, (prompt, completion) in enumerate(zip(prompts, completions, strict=True))
    ]


def _turns(value: Any, role: str) -> Any:
    """Return a text as one message, so that a policy's text is never parsed as messages."""
    return [{"role": role, "content": value}] if isinstance(value, str) else value
