"""Files to take away: tables for a spreadsheet, and a judge for another run or another program."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from evalcluster.analysis.results import CellResult
from evalcluster.calls import Generate
from evalcluster.config.compose import escape_interpolation
from evalcluster.config.model import Model, PromptSettings
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.formats.strategies import DIRECT
from evalcluster.formats.upstream import UpstreamFormat
from evalcluster.items import Item
from evalcluster.modes.base import Cell
from evalcluster.privacy import HIDDEN
from evalcluster.results import Results
from evalcluster.store.files import atomically, write_text

# A spreadsheet runs a cell that starts so, unless it is only a number.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
_NOT_EXPORTED = ("name", "template", "replicas", "batch_size")


def write_sheets(folder: Path, results: Results) -> None:
    """With a byte order mark, without which Excel would misread all but ASCII."""
    judgments = results.judgments.assign(slices=results.judgments.slices.map("; ".join))
    tables = {
        "metrics": results.metrics,
        "comparisons": results.comparisons,
        "judgments": judgments,
    }
    for name, table in tables.items():
        inert = table.astype(object).map(_as_text)
        with atomically(folder / f"{name}.csv") as file:
            inert.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return json.dumps(value, default=np.ndarray.tolist)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_judge(folder: Path, outcome: CellResult, items: Sequence[Item]) -> list[str]:
    """Returns what its user must know."""
    cell, caveats = outcome.cell, []
    model, prompt_builder = cell.judge.model, cell.prompt_builder
    settings = _settings(_with_prompt(model, prompt_builder) if prompt_builder else model)
    text = yaml.safe_dump(
        {model.name: escape_interpolation(settings)}, sort_keys=False, allow_unicode=True
    )
    heading = " ".join(f"# As it judged {cell.benchmark_name}, in mode {cell.mode_name}.".split())
    write_text(folder / "model" / f"{model.name}.yaml", f"{heading}\n{text}")

    recipe: dict[str, Any] = {"model": model.path, "revision": model.revision}
    recipe |= {"adapter": model.adapter} if model.adapter else {}
    recipe |= _recipe(cell, prompt_builder, items) if prompt_builder else {}
    thresholds = np.sort(outcome.judgments["threshold"].drop_null().to_numpy())
    if len(thresholds) and np.isfinite(middle := thresholds[len(thresholds) // 2]):
        recipe["passes_above"] = middle
    elif len(thresholds):
        caveats.append("No threshold on its scores does better than one verdict for all.")
    write_text(
        folder / f"{model.name}.json", json.dumps(recipe, indent=2, ensure_ascii=False) + "\n"
    )

    if HIDDEN in str([model.base_url, model.engine_args]):
        caveats.append(f"Its credentials were never stored. Put them in place of {HIDDEN}.")
    if prompt_builder and prompt_builder.shots:
        caveats.append("Its examples will be drawn from the data that it is next run on.")
    return caveats


def _with_prompt(model: Model, prompt_builder: PromptBuilder) -> Model:
    """All that the sweep's axes and its benchmark had a say in."""
    prompt = PromptSettings(
        template=prompt_builder.template.text if prompt_builder.template else "",
        rubric=prompt_builder.rubric,
        strategy=prompt_builder.strategy.name or DIRECT,
        withheld=tuple(sorted(prompt_builder.strategy.withheld)),
        scale=prompt_builder.scale if prompt_builder.task == "rate" else None,
        shots=prompt_builder.shots or None,
    )
    format = model.format
    if isinstance(prompt_builder.format, UpstreamFormat) and prompt_builder.format.wordings:
        format = {"_target_": format} if isinstance(format, str) else dict(format)
        format["wordings"] = dict(prompt_builder.format.wordings)
    return dataclasses.replace(model, format=format, prompt=prompt)


def _settings(model: Model) -> dict[str, Any]:
    """Those that are set, and those that another sweep's defaults would otherwise fill."""
    usual = dataclasses.asdict(Model(name="", path=""))
    return {
        key: json.loads(json.dumps(value))
        for key, value in dataclasses.asdict(model).items()
        if key not in _NOT_EXPORTED and (value != usual[key] or key in ("format", "verdict"))
    }


def _recipe(cell: Cell, prompt_builder: PromptBuilder, items: Sequence[Item]) -> dict[str, Any]:
    """For a program of the user's own: what is sent, and how a verdict is found in the reply."""
    names = (
        ("{response_a}", "{response_b}") if prompt_builder.task == "compare" else ("{response}",)
    )
    blank = dataclasses.replace(
        items[0],
        prompt="{prompt}",
        context="{context}" * any(item.context for item in items),
        rubric="{rubric}" * any(item.rubric for item in items),
        references=("{reference}",) * any(item.references for item in items),
    )
    ballot = dataclasses.replace(prompt_builder.ballot(blank, *names), examples=())
    request = cell.judge.request(ballot)
    writes = isinstance(request, Generate)
    decoding = ("temperature", "max_tokens") if writes else ("lead",)
    return {
        "messages": [message._asdict() for message in ballot.messages],
        "grammar": {"before": ballot.lead, "after": ballot.close, "labels": dict(ballot.labels)},
        "verdict_from": "the reply" if writes else "the labels' probabilities, after `lead`",
        "decoding": {key: getattr(request, key) for key in decoding},
    }
