"""This module refuses a sweep that could spend more than the user has agreed to."""

import math

from evalcluster.calls import CHARACTERS_A_TOKEN
from evalcluster.config.model import ModelSettings
from evalcluster.config.schema import Config
from evalcluster.errors import UsageError
from evalcluster.execution.pending import ModelStageJob, PendingWork
from evalcluster.execution.runner import DEFAULT_MAX_COST, counts_towards_max_cost


def check_prices(config: Config) -> None:
    """Raise a UsageError if `max_cost` is set, and a model that it covers has no price."""
    if config.max_cost is None:
        return
    for name, model in config.model.items():
        if _lacks_price(model):
            raise UsageError(
                f"max_cost needs the price of {name}, in dollars for a million tokens in and out: "
                f"model.{name}.price=2.5,10. For a server of your own, it is 0."
            )


def check_estimate(pending: PendingWork, max_cost: float | None, later: float = 0) -> None:
    """Raise a UsageError if `max_cost` is not set, and the calls could cost over the default.

    `later` is the most that a later step of the run could cost, in dollars.
    """
    estimate = estimated_cost(pending) + later
    if max_cost is None and estimate > DEFAULT_MAX_COST:
        unpriced = (job.model for job in pending.jobs if _lacks_price(job.model))
        prices = dict.fromkeys(f" model.{model.name}.price=INPUT,OUTPUT" for model in unpriced)
        condition = "the dearest judge won and " if later else ""
        raise UsageError(
            f"This run would cost about ${estimate:,.2f} if {condition}every reply used its whole "
            f"budget, and a run spends at most ${DEFAULT_MAX_COST:g} unless you allow more. No "
            f"call was made. To run it, add max_cost={math.ceil(estimate)}{''.join(prices)}."
        )


def estimated_cost(pending: PendingWork) -> float:
    """Return the dollars that count towards `max_cost`, if every reply uses its whole budget."""
    return sum(_cost(job) for job in pending.jobs if counts_towards_max_cost(job.model))


def _lacks_price(model: ModelSettings) -> bool:
    return counts_towards_max_cost(model) and model.price.input is None


def _cost(job: ModelStageJob) -> float:
    prompt_tokens = sum(job.calls.values()) // CHARACTERS_A_TOKEN
    return job.model.price.of(prompt_tokens, job.reply_tokens, 0) or 0.0
