"""A mistyped key, or a bound that cannot be met, is refused before any call."""

import pytest

from tests.safe_defaults.support import checks, recorded
from tests.support import configure


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("require.accuracy.min=80", "Write require.accuracy.min=0.8."),
        ("require.error_rate.max=5", "Write require.error_rate.max=0.05."),
        ("require.kappa.min=-3", "must be from -1 to 1"),
        ("require.cost.max=-1", "must be at least 0"),
        ("require.accuracy.min=1", "as in require.accuracy.min=0.95"),
        ("require.error_rate.max=0", "as in require.error_rate.max=0.05"),
        ("require.calibration_accuracy.min=0.5", "is a curve"),
        ("require.official_acuracy.min=0.5", "Did you mean 'official_accuracy'?"),
        ("require.official_accuracy.min=0.5", "m gets no official score on labels"),
        (
            "require.official_f1.min=0.5 benchmark.labels.official=halueval",
            "gives only official_accuracy",
        ),
        ("require.consistency.min=0.5", "by pass_fail metrics, which lack it"),
        ("require.AUROC.min=0.5", "Did you mean 'auroc'?"),
        ("accuracy.min=0.5", "Did you mean 'require.accuracy.min'?"),
        ("modle=x", "Did you mean 'model'?"),
        ("temprature=0", "Did you mean 'model.NAME.temperature'?"),
        ("model.m.max_token=9", "Did you mean 'max_tokens'?"),
    ],
)
def test_a_mistake_is_refused_before_any_call(command, server, keys, advice):
    ended = command(checks(4), f"api=m@{server.url}", *keys.split())
    assert (ended.status, server.requests) == (2, [])
    assert advice in ended.text


@pytest.mark.parametrize(
    "bound", ["recovery.min=-0.2", "error_rate.max=1", "cost.max=0", "mean_score.min=80"]
)
def test_a_bound_that_can_be_met_is_accepted(command, bound):
    assert command(recorded(), "recorded=own", "action=plan", f"require.{bound}").status == 0


def test_a_bound_that_needs_more_items_is_pointed_out_beforehand(command):
    plan = [recorded(), "recorded=own", "action=plan"]
    assert "no min above 0.741" in command(*plan, "require.accuracy.min=0.75").text
    assert "will fail" not in command(*plan, "require.accuracy.min=0.74").text


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        ("action=export name=labels modle=m", "model"),
        ("action=list nmae=labels", "name"),
        ("dat=labels.csv columns.label=x", "data"),
        ("aciton=report name=labels", "action"),
    ],
)
def test_a_mistyped_key_is_named_by_every_action_and_before_its_effects(command, keys, meant):
    assert f"Did you mean '{meant}'?" in command(*keys.split()).text


def test_a_formats_key_may_come_before_the_format():
    config = configure("data=labels.csv", "format.score_field=grade", "format=json")
    assert config.format == {"_target_": "json", "score_field": "grade"}
