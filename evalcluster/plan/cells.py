"""Makes one cell, or says why that combination cannot apply."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.selection import SPARE_EXAMPLES
from evalcluster.config.model import Model
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError, blame_plugins
from evalcluster.formats.ballot import Case
from evalcluster.formats.base import Format
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.formats.templates import OPTIONAL_FIELDS, PromptTemplate
from evalcluster.items import Item, ItemKind, kind_of
from evalcluster.judges.client import ModelClient
from evalcluster.judges.recorded import RecordedJudge
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.modes.base import PARAPHRASED, Cell, Mode
from evalcluster.modes.oracles import Oracle
from evalcluster.modes.pairwise import Pairwise
from evalcluster.plan.recordings import columns_of, recording
from evalcluster.plan.variants import PromptVariant
from evalcluster.task import Question

_USUAL_SCALE = (1, 10)
_ASKS = {
    "compare": "compares two responses",
    "rate": "asks for a score",
    "check": "asks for a pass",
}


class UnsupportedError(Exception):
    """With the reason."""


@dataclass(frozen=True, kw_only=True)
class CellBuilder:
    """For one benchmark."""

    config: Config
    name: str
    benchmark: Benchmark
    items: tuple[Item, ...]
    examples: tuple[Item, ...]
    judges: Mapping[str, ModelClient]
    formats: Mapping[str, Format]
    oracle: Oracle

    @cached_property
    def kind(self) -> ItemKind:
        return kind_of(self.items)

    def make(self, model: str, variant: PromptVariant, mode_name: str, mode: Mode) -> Cell:
        config, judge = self.config, self.judges[model]
        own = mode.scheme(self.kind) == "self_eval" or not config.answers_from
        authors = (judge,) if own else tuple(self.judges[name] for name in config.answers_from)
        if unsupported_reason := mode.unsupported_reason(self.items, len(authors) * config.samples):
            raise UnsupportedError(unsupported_reason)
        for author in authors if self.kind is ItemKind.QUESTIONS else ():
            if author.model.kind == "recorded" and author.model.path not in self.items[0].recorded:
                raise UnsupportedError(f"it has no column of {author.model.name}'s answers")
        cell = partial(self._cell, judge, authors, mode_name)
        if mode.looks_inside:
            if judge.model.served or judge.model.kind == "recorded":
                raise UnsupportedError("it needs the model's weights")
            cell = partial(cell, inspected=config.model[judge.model.inspected_name])
        if judge.model.kind == "recorded":
            read = self._recording(judge.model, mode)
            if isinstance(mode, Pairwise):
                mode = Pairwise(both_orders=mode.both_orders and len(read.columns) == 2)
            return cell(mode, recording=read)
        rewards = judge.model.kind == "reward"
        if rewards and not {"rate", "check"}.intersection(mode.tasks(self.kind)):
            raise UnsupportedError("a reward model scores one response at a time")
        if judge.model.kind == "classifier" and mode.tasks(self.kind) != ("compare",):
            raise UnsupportedError("it is a classifier of pairs")
        if self.kind is ItemKind.QUESTIONS and own and not judge.model.writes:
            raise UnsupportedError("it writes no answers. It can judge others': set answers_from")

        with blame_plugins(self.formats[model]):
            format = self.formats[model]
            prompt_builder = (
                self._prompt_builder(format, variant, mode) if judge.model.prompted else None
            )
            caveats = list(self._caveats(prompt_builder)) if prompt_builder else []
        return cell(
            mode,
            prompt_builder=prompt_builder,
            variant=",".join(filter(None, (variant.name, *caveats))),
        )

    def _cell(
        self,
        judge: ModelClient,
        authors: tuple[ModelClient, ...],
        mode_name: str,
        mode: Mode,
        **how: Any,
    ) -> Cell:
        config = self.config
        return Cell(
            judge=judge,
            **how,
            benchmark_name=self.name,
            benchmark=self.benchmark,
            kind=self.kind,
            label_scale=self._label_scale,
            mode_name=mode_name,
            mode=mode,
            answering=AnswerGenerator(
                benchmark=self.benchmark,
                authors=authors,
                samples=config.samples,
                tokens=config.answer_tokens,
                oracle=self.oracle,
            ),
        )

    def _recording(self, model: Model, mode: Mode) -> RecordedJudge:
        tasks, question = mode.tasks(self.kind), self.kind is ItemKind.QUESTIONS
        columns = columns_of(model.path, self.items, compares=tasks == ("compare",))
        if columns is None or (question and mode.scheme(self.kind) != "self_eval"):
            raise UnsupportedError("the data has no such outputs of it")
        responses = ("",) * (2 if tasks == ("compare",) else 1)
        case = Case(
            prompt="", responses=responses, ties=True, scale=self._judge_scale, question=question
        )
        ends = self.config.scale.judge
        given = (ends[0], ends[1]) if ends else None
        format = self.formats[model.name]
        return recording(columns, self.items, format, tasks, case, given, self._label_scale)

    def _prompt_builder(self, format: Format, variant: PromptVariant, mode: Mode) -> PromptBuilder:
        task, template = _task(format, variant, mode.tasks(self.kind))
        self._check_material(variant, template)
        shots = (variant.shots or self.config.shots) * ("few_shot" in variant.strategy.parts)
        if shots:
            self._check_examples(task, shots)
        return PromptBuilder(
            format=format,
            task=task,
            benchmark=self.benchmark,
            strategy=variant.strategy,
            template=template,
            rubric=variant.rubric,
            scale=variant.scale or self._judge_scale,
            label_scale=self._label_scale,
            examples=self.examples if shots else (),
            shots=shots,
        )

    def _check_material(self, variant: PromptVariant, template: PromptTemplate | None) -> None:
        """What is asked for must be there, and have a place in the prompt."""
        strategy = variant.strategy
        has = {
            "context": any(item.context for item in self.items),
            "reference": any(item.references for item in self.items),
            "rubric": variant.rubric or any(item.rubric for item in self.items),
        }
        wanted = strategy.parts.intersection(OPTIONAL_FIELDS)
        wanted |= {"rubric"} - strategy.withheld if variant.rubric else set()
        placed = template.fields.intersection(OPTIONAL_FIELDS) if template else frozenset()
        filled = {"rubric"} if strategy.aspects else set()
        for part in sorted(wanted | (placed - filled)):
            if not has[part]:
                raise UnsupportedError(f"it needs a {part}, and the items have none")
            if part in strategy.withheld:
                raise UnsupportedError(f"its template shows the {part}, and this strategy does not")
        for part in sorted((wanted | filled) - placed) if template else ():
            raise UnsupportedError(f"the template has no {{{part}}}")

    def _check_examples(self, task: Question, shots: int) -> None:
        if self.kind is ItemKind.QUESTIONS or (self.kind is ItemKind.PAIRS) != (task == "compare"):
            raise UnsupportedError(
                "few_shot needs items that are labelled with what the judge is asked"
            )
        if self.kind is ItemKind.RATINGS and not (task == "rate" and self._label_scale):
            raise UnsupportedError("few_shot on ratings needs a judge that scores, and scale.label")
        if len(self.examples) < shots + SPARE_EXAMPLES:
            raise UnsupportedError("too few groups are labelled for few_shot. Lower shots")

    def _caveats(self, prompt_builder: PromptBuilder) -> Iterator[str]:
        """What a reader of its results must know, which its variant's name would not say."""
        template = prompt_builder.template
        if self.kind is ItemKind.QUESTIONS and template and "reference" in template.fields:
            yield "gold=shown"
        if self._is_paraphrased(prompt_builder):
            yield PARAPHRASED

    def _is_paraphrased(self, prompt_builder: PromptBuilder) -> bool:
        """For any item: the authors may have a prompt only for those with a reference."""
        sorts = {(bool(item.references), bool(item.context)): item for item in self.items}
        return any(prompt_builder.unfilled(item).paraphrased for item in sorts.values())

    @cached_property
    def _label_scale(self) -> tuple[float, float] | None:
        ends = self.benchmark.scale or self.config.scale.label
        if self.kind is not ItemKind.RATINGS or not ends:
            return None
        low, high = ends
        for item in self.items:
            if isinstance(item.label, float) and not low <= item.label <= high:
                raise UsageError(
                    f"Benchmark {self.name}: item '{item.id}' is rated {item.label:g}, "
                    f"and the labels' scale is {low:g} to {high:g}."
                )
        return low, high

    @cached_property
    def _judge_scale(self) -> tuple[int, int]:
        """The labels' own, if that is a few whole steps."""
        low, high = self.config.scale.judge or self._label_scale or _USUAL_SCALE
        stepped = low == int(low) and high == int(high) and 2 <= high - low <= 10
        return (int(low), int(high)) if stepped or self.config.scale.judge else _USUAL_SCALE


def _task(
    format: Format, variant: PromptVariant, tasks: tuple[Question, ...]
) -> tuple[Question, PromptTemplate | None]:
    if not variant.templates:
        return next((task for task in tasks if format.passes or task != "check"), tasks[0]), None
    by_task = {template.task(format): template for template in variant.templates}
    for task in tasks:
        if task in by_task:
            return task, by_task[task]
    raise UnsupportedError(f"its template {_ASKS[next(iter(by_task))]}")
