"""This module defines the object through which a program calls an exported judge."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Self

from evalcluster.errors import UsageError, showable_errors
from evalcluster.items import Item
from evalcluster.judges.base import Judge, ModelCaller
from evalcluster.judges.function import FunctionJudge
from evalcluster.loaded.engine_thread import EngineThread
from evalcluster.loaded.result import JudgeResult, result_of
from evalcluster.loaded.rewards import reward_rows
from evalcluster.loaded.rows import Row, as_rows, read_items, warn_of_other_fields, with_columns
from evalcluster.plan.exported import exported_cell
from evalcluster.store.exports import ExportRecord, MeasuredRun


class LoadedJudge:
    """A loaded judge is an exported judge, ready to be called. `load_judge` returns one.

    Its model is loaded, or its server is contacted, at the first call. No call is stored. A row
    with no verdict gets a status, but if no call can succeed, as with a wrong key, ModelError is
    raised.
    """

    def __init__(self, judge: Judge, record: ExportRecord) -> None:
        self._judge, self._record = judge, record
        self._engine = EngineThread(judge.model)

    @property
    def name(self) -> str:
        return self._judge.model.name

    @property
    def question(self) -> str:
        """Return what the judge is asked: "compare", "rate" or "check"."""
        return self._judge.task.question

    @property
    def threshold(self) -> float | None:
        """Return the threshold that turns a score into a pass or a fail, if the judge has one."""
        return self._judge.model.threshold

    @property
    def threshold_is_fitted(self) -> bool:
        """Return whether the threshold was fitted to the measured labels, and not set by a user."""
        return self.threshold is not None and self.threshold == self._record.fitted_threshold

    @property
    def measured(self) -> MeasuredRun | None:
        """Return what was measured, on which data. An export of an earlier version has None."""
        return self._record.measured

    def __call__(self, /, **row: Any) -> JudgeResult:
        """Judge `prompt` and `response`, or `prompt`, `response_a` and `response_b`.

        The keywords may be anything that a row of a data file may hold, such as `messages`,
        `context`, `reference` and `rubric`.
        """
        return _wait_for(self._submit([row]))[0]

    def batch(self, rows: Any) -> list[JudgeResult]:
        """Judge many rows at once, and return a result for each, in the same order.

        `rows` is a list of dicts, a dict of lists, or a table from pandas, Arrow or `datasets`.
        """
        return _wait_for(self._submit(rows))

    def reward(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """Return each completion's score, or None if it has none. TRL takes this as a reward.

        A higher reward is always better, so the scores of a judge with `higher_is_better=false` are
        negated. The data set's other columns, such as `reference`, are read as in `batch`.
        """
        rows = self._reward_rows(prompts, completions, columns)
        return self._rewards(_wait_for(self._submit(rows, own_names=True)))

    async def acall(self, /, **row: Any) -> JudgeResult:
        """Judge one row, as calling the judge does, without blocking the event loop."""
        return (await asyncio.wrap_future(self._submit([row])))[0]

    async def abatch(self, rows: Any) -> list[JudgeResult]:
        """Judge many rows, as `batch` does, without blocking the event loop."""
        return await asyncio.wrap_future(self._submit(rows))

    async def areward(
        self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any
    ) -> list[float | None]:
        """Return rewards, as `reward` does, without blocking the event loop."""
        rows = self._reward_rows(prompts, completions, columns)
        return self._rewards(await asyncio.wrap_future(self._submit(rows, own_names=True)))

    def close(self) -> None:
        """Release the model or the connections. A later call acquires them again."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<LoadedJudge {self.name}, asked for {self._judge.offered_task}>"

    def _submit(self, rows: Any, own_names: bool = False) -> Future[list[JudgeResult]]:
        judge, conditions = self._judge, self._record.conditions
        with showable_errors():
            items = read_items(rows := as_rows(rows), conditions, own_names=own_names)
            if isinstance(judge, FunctionJudge):
                items = with_columns(items, rows, judge.signature)
        warn_of_other_fields(items, conditions)
        cell = exported_cell(judge, conditions)

        async def judge_item(item: Item, call: ModelCaller) -> JudgeResult:
            return result_of(await cell.mode.judge(item, cell, call), judge)

        return self._engine.submit(judge_item, items)

    def _reward_rows(
        self, prompts: Sequence[Any], completions: Sequence[Any], columns: dict[str, Any]
    ) -> list[Row]:
        if self.question == "compare":
            raise UsageError(
                f"{self.name} compares two responses, and so has no reward for one. Measure it "
                "with mode=pointwise, and export that run."
            )
        return reward_rows(prompts, completions, columns)

    def _rewards(self, results: Sequence[JudgeResult]) -> list[float | None]:
        sign = 1 if self._judge.higher_is_better else -1
        return [None if result.score is None else sign * result.score for result in results]


def _wait_for(future: Future[list[JudgeResult]]) -> list[JudgeResult]:
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, no more calls may be paid for.
