"""The ways in which a sweep prompts a judge: its templates by its strategies by its rubrics."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from evalcluster.config.model import Model, PromptSettings
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.formats.registry import format_of
from evalcluster.formats.strategies import PromptStrategy, strategies
from evalcluster.formats.templates import PromptTemplate

#: Among templates, the format's own prompt.
OWN_PROMPT = "default"


@dataclass(frozen=True, kw_only=True)
class PromptVariant:
    #: Such as "template=v2,strategy=reason". Empty for the plain cell.
    name: str = ""
    #: A cell takes the one that suits its mode. With none, it takes its format's prompt.
    templates: tuple[PromptTemplate, ...] = ()
    strategy: PromptStrategy = field(default_factory=PromptStrategy)
    rubric: str = ""
    #: In place of the sweep's.
    scale: tuple[int, int] | None = None
    shots: int | None = None


def variants(config: Config, model: Model, texts: Mapping[str, str]) -> list[PromptVariant]:
    """A judge with a prompt of its own keeps it."""
    if not model.prompted:
        return [PromptVariant()]
    if model.prompt:
        return [_fixed(model.name, model.prompt, texts)]
    format, scale = format_of(model), config.scale.judge
    own = tuple(PromptTemplate(file, texts[file], scale) for file in model.template)
    if len({template.task(format) for template in own}) < len(own):
        raise UsageError(f"model.{model.name}.template has two files that ask for the same thing.")
    templates = {"": own}
    if config.template and not (own or model.native_scheme):
        templates = {
            name: (PromptTemplate(file, texts[file], scale),) if name else ()
            for name, file in _by_name("template", config.template).items()
        }
    rubrics = {name: texts[file] for name, file in _by_name("rubric", config.rubric).items()}

    found = {}
    for template, strategy, rubric in product(
        templates, strategies(config.strategy), rubrics or [""]
    ):
        if format.always_reasons and not templates[template]:
            # As a cell of its own, it would show a gain of nothing as if that had been measured.
            strategy = dataclasses.replace(strategy, parts=strategy.parts - {"reason"})
        shown = len(rubrics) > 1 and "rubric" not in strategy.withheld
        axes = {"template": template, "strategy": strategy.name, "rubric": rubric if shown else ""}
        name = ",".join(f"{axis}={value}" for axis, value in axes.items() if value)
        found[name] = PromptVariant(
            name=name,
            templates=templates[template],
            strategy=strategy,
            rubric=rubrics.get(rubric, ""),
        )
    return list(found.values())


def own_texts(model: Model) -> dict[str, str]:
    """Kept with the sweep's other texts, since its stored config has had its secrets hidden."""
    parts = ("template", "rubric") if model.prompt else ()
    return {f"model.{model.name}.prompt.{part}": getattr(model.prompt, part) for part in parts}


def _fixed(model: str, prompt: PromptSettings, texts: Mapping[str, str]) -> PromptVariant:
    key, [strategy] = f"model.{model}.prompt", strategies([prompt.strategy])
    template = texts[f"{key}.template"]
    return PromptVariant(
        templates=(PromptTemplate(f"{key}.template", template, prompt.scale or ()),)
        if template
        else (),
        strategy=dataclasses.replace(strategy, withheld=frozenset(prompt.withheld)),
        rubric=texts[f"{key}.rubric"],
        scale=prompt.scale,
        shots=prompt.shots,
    )


def _by_name(axis: str, files: Sequence[str]) -> dict[str, str]:
    names = {file: "" if file == OWN_PROMPT else Path(file).stem for file in files}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UsageError(f"Two {axis}s would both be named '{name}'. Rename one of the files.")
    return {name: file for file, name in names.items()}
