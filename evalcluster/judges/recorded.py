"""A recorded judge is one whose outputs are in the data already, so that no model is called."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.errors import UsageError
from evalcluster.formats.ballot import ANY_SCORE, Ballot, Verdict
from evalcluster.formats.labels import normalize_label, parse_score
from evalcluster.formats.parsing import spoken_part
from evalcluster.items import Item, ItemKind, RecordedOutput, usual_scale
from evalcluster.judges.base import Judge, JudgeOutput, ModelCaller
from evalcluster.judgments import A, B

# Up to this share of written scores may lie outside the scale, and be taken for the judge's slips.
_MOST_SLIPS = 0.1


@dataclass(frozen=True, kw_only=True)
class RecordedJudge(Judge):
    """A recorded judge reads its verdicts or scores from columns of the benchmark's file."""

    makes_calls = False

    #: There is a column for each order of a pair, or for each response, and none for answers alone.
    columns: tuple[str, ...]
    #: The ballot parses the outputs that are raw text.
    ballot: Ballot = dataclasses.field(compare=False)
    #: Whether the data has `labels.higher=fail`. The table has then negated the bare scores.
    higher_fails: bool = False

    async def evaluate(
        self, call: ModelCaller, item: Item, *shown: tuple[str, ...]
    ) -> list[JudgeOutput]:
        if not self.columns:
            return [JudgeOutput(status=Status.OK)]
        return [self.output(item.recorded.get(c, RecordedOutput(""))) for c in self.columns]

    def output(self, recorded: RecordedOutput) -> JudgeOutput:
        """Return the status of a recorded output, with its verdict or score."""
        if recorded.verdict in LEFT_OUT:
            return JudgeOutput(status=Status(str(recorded.verdict)), error=recorded.text)
        output = JudgeOutput(status=Status.OK, reply=recorded.text)
        if recorded.verdict == Status.CUT_OFF:
            output.status = Status.CUT_OFF
        elif self.task.question == "compare" and isinstance(recorded.verdict, float):
            output.probabilities = {A: 1 - recorded.verdict, B: recorded.verdict}
            output.take_most_probable()
        else:
            output.verdict = self.parse(recorded)
            output.status = Status.UNPARSED if output.verdict is None else Status.OK
        return output

    @property
    def gives_verdicts(self) -> bool:
        return bool(self.columns)

    @property
    def gives_scores(self) -> bool:
        return self.ballot.scale is not None

    @property
    def higher_is_better(self) -> bool:
        return bool(self.model.calibration) or (super().higher_is_better and not self.higher_fails)

    @property
    def judges_both_orders(self) -> bool:
        return len(self.columns) == 2

    def parse(self, recorded: RecordedOutput) -> Verdict | None:
        """Return the verdict or score in a recorded output, or None if it has no valid one."""
        verdict = recorded.verdict
        if self.reads(recorded):
            parsed = self.ballot.read(recorded.text)
            verdict = parsed.verdict if parsed else None
            if verdict is None and self.model.labels and not self.model.pattern:
                verdict = self.ballot.meaning(recorded.text)  # A format may not read a bare label.
        elif self.higher_fails and isinstance(verdict, float):
            verdict = -verdict
        if verdict is None or isinstance(verdict, str):
            return None if self.gives_scores else verdict
        low, high = self.task.scale or (verdict, verdict)
        return verdict if self.gives_scores and low <= verdict <= high else None

    def reads(self, recorded: RecordedOutput) -> bool:
        """Return whether the judge reads an output's text, and not the table's decoding of it."""
        return recorded.verdict is None or bool(self.model.pattern or self.model.labels)

    def written_labels(self, outputs: Sequence[RecordedOutput]) -> Iterator[str]:
        """Yield the verdict label, not yet decoded, of each output whose text the judge reads."""
        marks = (self.ballot.mark(spoken_part(o.text)) for o in outputs if self.reads(o))
        return (mark.label for mark in marks if mark)


def recorded_columns(
    name: str, present: frozenset[str], kind: ItemKind, compares: bool
) -> tuple[str, ...] | None:
    """Return those of the `present` columns that hold the outputs of the recorded judge `name`.

    If `compares` is true, the columns hold its verdicts on pairs, in one order or both. Otherwise
    they hold its verdicts or scores on single responses. Return None if there are no such columns.

    If the items are questions, the column `name` holds a model's answers, and `<name>_verdict` its
    verdicts on its own answers. Only the latter is returned, so the result is an empty tuple if the
    data has the answers alone.
    """
    if kind is ItemKind.PAIRS and not compares:
        both = (f"{name}_a", f"{name}_b")
        if len(present.intersection(both)) == 1:
            raise UsageError(f"{name} needs both of the columns {' and '.join(both)}.")
        return both if both[0] in present else None
    if name not in present and present.intersection((f"{name}_swapped", f"{name}_verdict")):
        raise UsageError(f"There is no column {name}, which its other columns go with.")
    if name not in present or compares != (kind is ItemKind.PAIRS):
        return None
    by_kind = {ItemKind.PAIRS: (name, f"{name}_swapped"), ItemKind.QUESTIONS: (f"{name}_verdict",)}
    return tuple(column for column in by_kind.get(kind, (name,)) if column in present)


def recorded_scale(
    judge: RecordedJudge, outputs: Sequence[RecordedOutput], label_scale: tuple[float, float] | None
) -> tuple[float, float] | None:
    """Infer the scale of a recorded judge's scores, as (lowest, highest), or None if unbounded.

    If at least half of the scores are written inside text, such as "Rating: [[7]]", return the
    scale that the judge's prompt format asks for. A plain number that the judge's own pattern or
    labels give counts as bare, as does a word for one of the data's ratings.

    Otherwise the scores are bare numbers. Return `label_scale`, the scale of the benchmark's
    labels, if they are all whole numbers within it. Return it for fractional scores too, if it is
    the narrowest common scale (0-1, 1-5, 1-10 and so on) that holds them all. Any other numbers
    count as unbounded, as a reward model's are.

    Raise a UsageError that asks the user for the scale if too many scores in text lie outside it,
    or if bare scores are whole and a minority lie outside it, since those may be error codes.
    """
    ballot = judge.ballot
    unbounded = dataclasses.replace(judge, ballot=dataclasses.replace(ballot, labels=ANY_SCORE))
    labels = list(unbounded.written_labels(outputs))
    scores = list(filter(None, map(parse_score, labels)))
    tops = [score.out_of for score in scores if score.out_of]
    if (judge.model.pattern or judge.model.labels) and not tops:
        numbers, written = [float(x) for x in map(unbounded.parse, outputs) if x is not None], []
    else:
        numbers = [
            o.verdict for o in outputs if isinstance(o.verdict, float) and not judge.reads(o)
        ]
        words = (ballot.spellings.get(normalize_label(label)) for label in labels)
        numbers += [rating for rating in words if isinstance(rating, float)]
        written = [score.value for score in scores if 0 <= score.value <= 100]
    in_text = len(written) >= len(numbers)
    scale, given = (ballot.scale, written) if in_text else (label_scale, numbers)
    if not scale:
        return None
    others = [top for top in tops if top != scale[1]]
    if in_text and len(others) > _MOST_SLIPS * len(given):
        raise UsageError(
            f"The column {judge.columns[0]} has scores out of {others[0]:g}, and not {scale[1]:g}. "
            f"Give its scale, such as scale.judge=1,{others[0]:g} or scale.judge=0,{others[0]:g}."
        )
    outside = [score for score in given if not scale[0] <= score <= scale[1]]
    whole = all(score.is_integer() for score in given)
    if in_text:
        doubtful = len(outside) > _MOST_SLIPS * len(given)
    else:  # A few whole numbers outside the scale may be codes for failures.
        doubtful = whole and 0 < 2 * len(outside) < len(given)
    if doubtful:
        raise UsageError(
            f"The column {judge.columns[0]} has {outside[0]:g}, which is not from {scale[0]:g} to "
            f"{scale[1]:g}. Give its scale, scale.judge=LOW,HIGH; a score outside is then unparsed."
        )
    return scale if in_text or (not outside and (whole or usual_scale(given) == scale)) else None
