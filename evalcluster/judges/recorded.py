"""A judge whose outputs are in the data already."""

from dataclasses import dataclass

from evalcluster.calls import Status
from evalcluster.formats.ballot import Ballot, Verdict
from evalcluster.items import Item, RecordedOutput
from evalcluster.judges.client import JudgeOutput
from evalcluster.judgments import CallUsage


@dataclass(frozen=True, kw_only=True)
class RecordedJudge:
    #: One for each order of a pair, or for each response. None at all for answers alone.
    columns: tuple[str, ...]
    #: Reads those that are raw text.
    ballot: Ballot
    #: Of its scores. None where they have no known ends, as rewards do not.
    scale: tuple[float, float] | None = None

    def votes(self, item: Item) -> list[JudgeOutput]:
        votes = [
            self._vote(item.recorded.get(column, RecordedOutput(""))) for column in self.columns
        ]
        return votes or [JudgeOutput(status=Status.OK, call=None, usage=CallUsage())]

    def _vote(self, output: RecordedOutput) -> JudgeOutput:
        verdict = self.verdict(output)
        status = Status.UNPARSED if verdict is None else Status.OK
        return JudgeOutput(
            status=status, verdict=verdict, reply=output.text, call=None, usage=CallUsage()
        )

    def verdict(self, output: RecordedOutput) -> Verdict | None:
        if output.verdict is None:
            reading = self.ballot.read(output.text)
            return reading.verdict if reading else None
        if isinstance(output.verdict, str):
            return None if self.ballot.scale else output.verdict
        low, high = self.scale or (output.verdict, output.verdict)
        return output.verdict if self.ballot.scale and low <= output.verdict <= high else None
