"""This module builds the changed judges that `action=improve` compares with the original."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalcluster.benchmarks.selection import SPARE_EXAMPLES, select_examples
from evalcluster.errors import blame_plugins
from evalcluster.formats.strategies import ASPECTS
from evalcluster.items import Item, may_leak_label
from evalcluster.plan.benchmark_data import PreparedBenchmark
from evalcluster.plan.cell import Cell
from evalcluster.plan.judges import JudgeSpec, UnsupportedCellError, build_judge
from evalcluster.plan.variants import pinned_variant

_STRATEGIES = {
    "reference": "showing the reference",
    "rubric": "showing the rubric",
    **{aspect: f"judging {aspect} alone" for aspect in ASPECTS},
    "reason": "reasoning first",
}


@dataclass(frozen=True)
class Candidate:
    """A candidate is a judge in its cell, with phrases for how it differs from the original."""

    cell: Cell
    changes: tuple[str, ...] = ()

    def with_model(self, change: str, **settings: Any) -> "Candidate":
        """Return the candidate with other model settings, such as a threshold."""
        judge = replace(self.cell.judge, model=replace(self.cell.judge.model, **settings))
        changes = (*self.changes, change) if change else self.changes
        return Candidate(replace(self.cell, judge=judge), changes)


@dataclass(frozen=True, kw_only=True)
class PromptChanger:
    """A prompt changer rebuilds a judge with another prompt, as `load_judge` would build it."""

    data: PreparedBenchmark
    seed: int
    shots: int

    def cheap_candidates(
        self, original: Candidate, learn: Sequence[Item], mistakes: Sequence[Item]
    ) -> Iterator[Candidate]:
        """Yield the judge with few-shot examples from `learn`, and with each other strategy."""
        if not (builder := original.cell.prompt_builder):
            return
        parts, shots = builder.strategy.parts, builder.shots or self.shots
        usual = select_examples(learn, shots, self.seed)
        own = select_examples(mistakes, shots, self.seed)
        others = (one for one in usual if not any(may_leak_label(one, other) for other in own))
        example_sets = {
            "examples from its own mistakes": (*own, *others)[: shots + SPARE_EXAMPLES],
            "examples drawn at random": usual,
        }
        # Examples give better responses higher scores, whichever way the judge's point.
        shown = [builder.examples] if original.cell.judge.model.higher_is_better else None
        for change, examples in example_sets.items():
            if shown and examples not in shown and (own or examples is usual):
                shown.append(examples)
                with suppress(UnsupportedCellError):
                    strategy = "+".join(parts | {"few_shot"})
                    yield self._changed(original, change, examples, strategy=strategy, shots=shots)
        for part, change in _STRATEGIES.items():
            is_shown = part in ("reference", "rubric") and part not in builder.strategy.withheld
            reasons = part == "reason" and builder.format.always_reasons and not builder.template
            if not (part in parts or is_shown or reasons):
                withheld = tuple(builder.strategy.withheld - {part})
                with suppress(UnsupportedCellError):
                    strategy = "+".join(parts | {part})
                    yield self._changed(original, change, strategy=strategy, withheld=withheld)

    def with_guidance(self, candidate: Candidate, change: str, guidance: str) -> Candidate:
        return self._changed(candidate, change, guidance=guidance)

    def _changed(
        self,
        candidate: Candidate,
        change: str,
        examples: tuple[Item, ...] | None = None,
        **settings: Any,
    ) -> Candidate:
        cell, builder = candidate.cell, candidate.cell.prompt_builder
        assert builder
        model = cell.judge.model
        variant = pinned_variant(model.name, replace(builder.settings, **settings))
        spec = JudgeSpec(model=model, format=builder.format, variant=variant, seed=self.seed)
        data = replace(self.data, examples=builder.examples if examples is None else examples)
        cell = replace(cell, judge=build_judge(spec, cell.mode, data))
        assert cell.prompt_builder
        with blame_plugins(builder.format):
            ballots = map(cell.prompt_builder.ballot_without_responses, data.one_item_per_layout)
            paraphrased = any(ballot.paraphrased for ballot in ballots)
        named = replace(cell.key.variant, strategy=variant.strategy.name, paraphrased=paraphrased)
        return Candidate(
            replace(cell, key=replace(cell.key, variant=named)), (*candidate.changes, change)
        )
