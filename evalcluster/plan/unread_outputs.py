"""This module finds the key that would read a recorded judge whose outputs do not parse."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import islice

from evalcluster.calls import LEFT_OUT, Status
from evalcluster.formats.ballot import ANY_SCORE, Ballot, Case
from evalcluster.formats.registry import FORMATS, format_of
from evalcluster.items import RecordedOutput
from evalcluster.judges.recorded import RecordedJudge
from evalcluster.plan.cell import Cell
from evalcluster.plan.sweep import Sweep

_SAMPLE = 200
_ALMOST_NONE = 0.1


def on_unread_outputs(sweep: Sweep, cell: Cell, judge: RecordedJudge) -> Iterator[str]:
    """Yield a warning if almost none of a judge's first outputs that are not blank parse."""
    items = sweep.inputs.items[cell.key.benchmark]
    outputs = (i.recorded[c] for i in items for c in judge.columns if c in i.recorded)
    whole = (o for o in outputs if o.text.strip() and o.verdict not in (*LEFT_OUT, Status.CUT_OFF))
    sample = list(islice(whole, _SAMPLE))
    unread = [o for o in sample if judge.output(o).status is Status.UNPARSED]
    if unread and len(sample) - len(unread) <= _ALMOST_NONE * len(sample):
        yield (
            f"{judge.model.name} has no verdict in {len(unread)} of its first {len(sample)} "
            f"outputs, such as {unread[0].text[:80]!r}. {_advice(cell, judge, unread)}"
        )


def _advice(cell: Cell, judge: RecordedJudge, unread: Sequence[RecordedOutput]) -> str:
    def reads_most(ballot: Ballot) -> bool:
        ballot = dataclasses.replace(ballot, labels=ANY_SCORE) if ballot.scale else ballot
        return 2 * sum(ballot.read(output.text) is not None for output in unread) > len(unread)

    key = judge.model.settings_key
    if judge.gives_scores and reads_most(judge.ballot):
        return "Its scores are on another scale. Give that as scale.judge=LOW,HIGH."
    case = Case(prompt="", responses=("", "") if judge.task.question == "compare" else ("",))
    for name in () if judge.model.pattern else FORMATS:
        format = format_of(dataclasses.replace(judge.model, format=name))
        ballots = (getattr(format, asked)(case) for asked in cell.mode.questions(cell.kind))
        if name != judge.model.format and any(map(reads_most, ballots)):
            return f"To read them, add {key}.format={name}."
    return (
        f"Set {key}.pattern to a regular expression whose one group is the verdict or score, and "
        f"{key}.labels.* to what its words mean."
    )
