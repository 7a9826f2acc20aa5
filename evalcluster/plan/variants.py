"""This module lists the ways in which a sweep prompts a judge: templates, strategies, rubrics."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from evalcluster.cell_key import OWN_PROMPT, VariantKey
from evalcluster.config.model import ModelSettings, PromptSettings
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.formats.registry import format_of
from evalcluster.formats.strategies import PromptStrategy, strategies
from evalcluster.formats.templates import PromptTemplate
from evalcluster.functions.loading import signature_of
from evalcluster.task import Question

#: In a list of templates, this name stands for the format's own prompt.


@dataclass(frozen=True, kw_only=True)
class PromptVariant:
    """A prompt variant is one combination of a template, a strategy and a rubric."""

    key: VariantKey = field(default_factory=VariantKey)
    #: A cell takes the template that suits its mode, or its format's prompt if there is none.
    templates: tuple[PromptTemplate, ...] = ()
    strategy: PromptStrategy = field(default_factory=PromptStrategy)
    rubric: str = ""
    guidance: str = ""
    #: The number of few-shot examples is 0 unless the strategy shows some.
    shots: int = 0
    #: A judge's own config may pin these parts of its task. None leaves them to the benchmark.
    question: Question | None = None
    scale: tuple[int, int] | None = None
    ties: bool | None = None


def variants(config: Config, model: ModelSettings, texts: Mapping[str, str]) -> list[PromptVariant]:
    """Return each combination of template, strategy and rubric that the sweep gives a model.

    A model whose config has a `prompt` section gets only the variant that the section describes.
    `texts` holds the text of each template and rubric.
    """
    if model.classifies and (model.pattern or model.labels):
        raise UsageError(
            f"model.{model.name}.{'pattern' if model.pattern else 'labels'} has no effect, since a "
            "reward model or a classifier writes no reply. Remove it."
        )
    if model.is_function:
        return _function_variants(config, model, texts)
    if not model.prompted:
        return [PromptVariant()]
    if model.prompt:
        # A stored config has had its secrets hidden, so its texts are taken from their own copy.
        own = {part: texts[_text_key(model.name, part)] for part in ("template", "rubric")}
        prompt = dataclasses.replace(model.prompt, template=own["template"], rubric=own["rubric"])
        return [pinned_variant(model.name, prompt, config.shots)]
    format, templates = format_of(model), _templates(config, model, texts)
    rubrics = {name: texts[file] for name, file in _by_name("rubric", config.rubric).items()}
    found = {}
    for template, strategy, rubric in product(
        templates, strategies(config.strategy), rubrics or [""]
    ):
        if format.always_reasons and not templates[template]:
            # As a cell of its own, `reason` would show a gain of 0 as if that had been measured.
            strategy = dataclasses.replace(strategy, parts=strategy.parts - {"reason"})
        named = len(rubrics) > 1 and "rubric" not in strategy.withheld
        key = VariantKey(template=template, strategy=strategy.name, rubric=rubric if named else "")
        found[key] = PromptVariant(
            key=key,
            templates=templates[template],
            strategy=strategy,
            rubric=rubrics.get(rubric, ""),
            shots=config.shots if "few_shot" in strategy.parts else 0,
        )
    return list(found.values())


def _function_variants(
    config: Config, model: ModelSettings, texts: Mapping[str, str]
) -> list[PromptVariant]:
    """Return a variant for each of the sweep's rubrics if a function takes one, or else one."""
    question = model.prompt.question if model.prompt else None
    own = texts[_text_key(model.name, "rubric")] if model.prompt else ""
    if "rubric" not in signature_of(model).names:
        if own:
            raise UsageError(f"model.{model.name}.prompt.rubric needs a parameter named rubric.")
        return [PromptVariant(question=question)]
    files = {} if own else _by_name("rubric", config.rubric)
    return [
        PromptVariant(
            key=VariantKey(rubric=name if len(files) > 1 else ""), rubric=rubric, question=question
        )
        for name, rubric in ({n: texts[file] for n, file in files.items()} or {"": own}).items()
    ]


def pinned_variant(model: str, prompt: PromptSettings, default_shots: int = 0) -> PromptVariant:
    """Return the one prompt variant that the `prompt` section of a model's config specifies.

    `model` is the model's name. `default_shots` is the number of few-shot examples to show if the
    section asks for examples and gives no number.
    """
    [strategy] = strategies([prompt.strategy])
    templates = []
    if prompt.template:
        name = _text_key(model, "template")
        templates.append(PromptTemplate(name, prompt.template, prompt.scale or ()))
    return PromptVariant(
        templates=tuple(templates),
        strategy=dataclasses.replace(strategy, withheld=frozenset(prompt.withheld)),
        rubric=prompt.rubric,
        guidance=prompt.guidance,
        shots=(prompt.shots or default_shots) if "few_shot" in strategy.parts else 0,
        question=prompt.question,
        scale=prompt.scale,
        ties=prompt.ties,
    )


def own_texts(model: ModelSettings) -> dict[str, str]:
    """Return the template and rubric texts that are written inline in a model's config.

    Each is keyed by the name of its setting, such as "model.NAME.prompt.rubric". These texts are
    stored with a run, together with the texts of the sweep's template and rubric files.
    """
    parts = ("template", "rubric") if model.prompt else ()
    return {_text_key(model.name, part): getattr(model.prompt, part) for part in parts}


def _text_key(model: str, part: str) -> str:
    return f"model.{model}.prompt.{part}"


def _templates(
    config: Config, model: ModelSettings, texts: Mapping[str, str]
) -> dict[str, tuple[PromptTemplate, ...]]:
    """Return the template choices that a model is swept over, by their names in the results.

    Each choice is a tuple of templates, and gives the model a separate prompt variant. Normally
    each file in the setting `template` is one choice, and the empty tuple stands for the built-in
    prompt of the model's format. If the model's own config lists template files, that setting is
    ignored. The only choice is then named "" and holds all those files, each for a different task
    (compare, rate or check).
    """
    scale = config.scale.judge
    own = tuple(PromptTemplate(file, texts[file], scale) for file in model.template)
    if len({template.task(format_of(model)) for template in own}) < len(own):
        raise UsageError(f"model.{model.name}.template has two files that ask for the same thing.")
    if own or model.native_scheme or not config.template:
        return {"": own}
    return {
        name: (PromptTemplate(file, texts[file], scale),) if name else ()
        for name, file in _by_name("template", config.template).items()
    }


def _by_name(key: str, files: Sequence[str]) -> dict[str, str]:
    """Return the paths in `files` by their stems, which are their names in the results.

    The special entry "default" means a format's built-in prompt, and gets the name "". Raise a
    UsageError if two files have the same stem. `key` is the word for the files in that error's
    message: "template" or "rubric".
    """
    names = {file: "" if file == OWN_PROMPT else Path(file).stem for file in files}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise UsageError(f"Two {key}s would both be named '{name}'. Rename one of the files.")
    return {name: file for file, name in names.items()}
