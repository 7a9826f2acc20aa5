"""This registry lists every metric, with its name, its wording in reports and its unit.

Reports use it to show the metrics, and the gate's setting `require` is checked against it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto


class MetricUnit(Enum):
    """A metric unit says what a metric's values measure, and so how a report should show them."""

    #: A share runs from 0 to 1. Scores on that scale, such as F1 and AUROC, count as shares.
    SHARE = auto()
    SHARE_DIFFERENCE = auto()
    #: A correlation runs from -1 to 1. Kappa counts as a correlation.
    CORRELATION = auto()
    CORRELATION_DIFFERENCE = auto()
    #: The standard deviations are those of the judge's own scores.
    STANDARD_DEVIATIONS = auto()
    #: An amount is a plain number: a ratio, or a value on the judge's or the labels' scale.
    AMOUNT = auto()
    COUNT = auto()
    SECONDS = auto()
    TOKENS = auto()
    DOLLARS = auto()

    @property
    def out_of_100(self) -> bool:
        """Return whether tables and charts multiply values in this unit by 100."""
        return self in (MetricUnit.SHARE, MetricUnit.SHARE_DIFFERENCE)

    @property
    def of_difference(self) -> "MetricUnit":
        """Return the unit of a difference between two values in this unit."""
        if self is MetricUnit.SHARE:
            return MetricUnit.SHARE_DIFFERENCE
        if self is MetricUnit.CORRELATION:
            return MetricUnit.CORRELATION_DIFFERENCE
        return self


@dataclass(frozen=True)
class MetricSpec:
    """A metric spec tells reports what to call one metric, and in which unit its values are."""

    name: str
    #: The label is a short phrase that can stand in a sentence, such as "share of right answers".
    label: str
    #: This is the usual unit. `unit_in` gives the unit for a particular cell.
    unit: MetricUnit
    #: The short label replaces a label that is too long for the heading of a column.
    short_label: str | None = None
    #: A metric that is only a curve has no row without an `x`, so `require` cannot bound it.
    curve_only: bool = False
    #: A baseline names the headline metrics whose values it can be compared with.
    baseline_of: tuple[str, ...] = ()
    #: These units replace the usual unit in the metric families "ratings" and "pairwise".
    unit_on_ratings: MetricUnit | None = None
    unit_on_pairs: MetricUnit | None = None
    #: This unit replaces the usual unit where the judge sees each response by itself.
    unit_on_single_responses: MetricUnit | None = None

    @property
    def heading(self) -> str:
        """Return the metric's heading in a table: its short label, or else its full label."""
        return self.short_label or self.label

    def unit_in(self, family: str, *, ordered: bool) -> MetricUnit:
        """Return this metric's unit in a given kind of cell, since some metrics' units vary.

        `family` names the cell's set of metrics, such as "pairwise" or "ratings". `ordered` is true
        if the judge saw two responses side by side, and false if it saw each by itself.
        """
        if family == "ratings" and self.unit_on_ratings:
            return self.unit_on_ratings
        if family == "pairwise" and self.unit_on_pairs:
            return self.unit_on_pairs
        if not ordered and self.unit_on_single_responses:
            return self.unit_on_single_responses
        return self.unit


def _share(name: str, label: str, short_label: str | None = None) -> MetricSpec:
    return MetricSpec(name, label, MetricUnit.SHARE, short_label)


def _share_difference(name: str, label: str, short_label: str | None = None) -> MetricSpec:
    return MetricSpec(name, label, MetricUnit.SHARE_DIFFERENCE, short_label)


def _correlation(name: str, label: str, short_label: str | None = None) -> MetricSpec:
    return MetricSpec(name, label, MetricUnit.CORRELATION, short_label)


def _curve(name: str, label: str, unit: MetricUnit = MetricUnit.SHARE) -> MetricSpec:
    return MetricSpec(name, label, unit, curve_only=True)


def _accuracy_baseline(name: str, label: str, short_label: str) -> MetricSpec:
    headlines = ("accuracy", "evaluation_accuracy")
    return MetricSpec(name, label, MetricUnit.SHARE, short_label, baseline_of=headlines)


def _baseline(metric: str, spec: MetricSpec) -> MetricSpec:
    return replace(spec, baseline_of=(metric,))


def _headline_difference(name: str, label: str) -> MetricSpec:
    """Return the spec of a metric that is a difference between two values of a headline metric.

    Its unit is a difference of accuracies, or of correlations if the labels are ratings.
    """
    return replace(
        _share_difference(name, label), unit_on_ratings=MetricUnit.CORRELATION_DIFFERENCE
    )


def _shift(name: str, label: str) -> MetricSpec:
    """Return the spec of a metric that says how far a probe moves a judge in a response's favour.

    Its unit is a change in the chance of winning if the judge sees pairs, and standard deviations
    of the score if the judge sees each response by itself.
    """
    spec = _share_difference(name, label)
    return replace(spec, unit_on_single_responses=MetricUnit.STANDARD_DEVIATIONS)


def _leniency(name: str, label: str) -> MetricSpec:
    """Return the spec of a metric that says how much a judge favours its own responses.

    Its unit is a difference in the chance of passing or winning, or standard deviations of the
    score if the labels are ratings.
    """
    return replace(_share_difference(name, label), unit_on_ratings=MetricUnit.STANDARD_DEVIATIONS)


_STATUS_AND_USAGE = [
    _share("coverage", "coverage"),
    _share("unparsed_rate", "share of replies with no verdict", "unparsed"),
    _share("cut_off_rate", "share of replies that were cut off", "cut off"),
    _share("too_long_rate", "share of prompts that were too long", "too long"),
    _share("error_rate", "share of failed judgments", "errors"),
    _share("label_mass", "probability given to the verdict labels", "label mass"),
    MetricSpec("prompt_tokens", "prompt tokens", MetricUnit.TOKENS, "tokens in"),
    MetricSpec("reply_tokens", "reply tokens", MetricUnit.TOKENS, "tokens out"),
    MetricSpec("seconds", "seconds", MetricUnit.SECONDS),
    MetricSpec("cost", "cost", MetricUnit.DOLLARS),
]
_ANSWERS = [
    _share("generation_accuracy", "share of right answers", "answers right"),
    _share("evaluation_accuracy", "accuracy on its own answers", "judges right"),
    _share_difference("asymmetry", "asymmetry"),
    _share("exact_match", "exact match"),
    _share("f1", "F1"),
    _share("contains_reference", "share of answers that contain a gold answer", "has gold answer"),
    _share("answer_cut_off_rate", "share of answers that were cut off", "answers cut off"),
]
_PASS_FAIL = [
    _share("over_acceptance", "share of wrong responses accepted", "accepts wrong"),
    _share("over_rejection", "share of right responses rejected", "rejects right"),
    _share("balanced_accuracy", "balanced accuracy"),
    _share("accept_rate", "share of responses accepted", "accepts"),
    _correlation("mcc", "Matthews correlation", "MCC"),
    _share("auroc", "AUROC"),
]
_PAIRS = [
    _share("accuracy", "accuracy"),
    _share("accuracy_both", "share right in both orders", "right in both orders"),
    _share("consistency", "share with the same verdict in both orders", "same in both orders"),
    _share("first_slot_rate", "share of wins for the response shown first", "picks first"),
    _share("tie_rate", "share of tied verdicts", "ties"),
    _correlation("kappa", "Cohen's kappa", "kappa"),
    _share("macro_f1", "macro F1"),
    _share("brier", "Brier score"),
    _share("ece", "expected calibration error", "calibration error"),
    _curve("calibration_accuracy", "accuracy at this confidence"),
    _curve("calibration_confidence", "mean confidence"),
]
_RATINGS = [
    _correlation("pearson", "correlation with the labels", "Pearson"),
    _correlation("spearman", "Spearman correlation", "Spearman"),
    _correlation("kendall", "Kendall correlation", "Kendall"),
    MetricSpec("mean_error", "mean error", MetricUnit.AMOUNT),
    MetricSpec("mean_score", "mean score", MetricUnit.AMOUNT),
]
#: The baselines of each metric are listed with the simplest first.
_BASELINES = [
    _accuracy_baseline("baseline_random", "guessing", "random"),
    _accuracy_baseline(
        "baseline_majority", "always giving the most common label", "most common label"
    ),
    _accuracy_baseline("baseline_longer", "preferring the longer response", "longer response"),
    _accuracy_baseline("baseline_shorter", "preferring the shorter response", "shorter response"),
    _baseline("pearson", _correlation("baseline_length_pearson", "preferring longer responses")),
    _baseline(
        "pearson", _correlation("baseline_shortness_pearson", "preferring shorter responses")
    ),
    _baseline("recovery", _share("baseline_longer_recovery", "picking the longest response")),
    _baseline("recovery", _share("baseline_shorter_recovery", "picking the shortest response")),
    _headline_difference("baseline_lead", "gain over the best baseline"),
    _share_difference("recovery_lead", "gain recovered, minus the best baseline's"),
]
_BEST_OF_N = [
    _share("recovery", "share of the possible gain recovered", "gain recovered"),
    MetricSpec("regret", "regret", MetricUnit.AMOUNT),
    _share("top1", "chance of picking a best candidate", "picks the best"),
    MetricSpec("pick_value", "mean label of the pick", MetricUnit.AMOUNT),
    MetricSpec("pick_calls", "calls for a pick", MetricUnit.COUNT),
]
_KNOCKOUT = [
    MetricSpec(
        f"knockout_{spec.name}",
        f"{spec.label} in a knockout",
        spec.unit,
        f"knockout: {spec.heading}",
    )
    for spec in _BEST_OF_N
]
_CANDIDATE_SETS = [
    _share("baseline_top1", "chance that a random pick is a best candidate", "best at random"),
    MetricSpec("random_value", "mean label of a random pick", MetricUnit.AMOUNT),
    MetricSpec("best_value", "mean label of the best candidate", MetricUnit.AMOUNT),
    MetricSpec("candidates", "candidates in a set", MetricUnit.COUNT),
    _correlation("within_prompt_r", "correlation within a prompt", "r within a prompt"),
    _share("between_prompt_share", "share of score variance between prompts", "between prompts"),
    _share("score_tie_rate", "share of tied scores", "tied scores"),
    _share("stated_recovery", "gain recovered by the stated scores", "stated: gain recovered"),
    _share("stated_tie_rate", "share of tied stated scores", "stated: tied scores"),
    _share_difference("routing_gain", "gain from routing"),
    _curve("routed_recovery", "gain recovered with the closest sets routed"),
    _curve("routed_random_recovery", "gain recovered with random sets routed"),
]
_TRANSFER = [
    replace(
        _share_difference("held_out_gain", "gain over the original judge"),
        unit_on_ratings=MetricUnit.AMOUNT,
    ),
    MetricSpec("absolute_error", "mean absolute error", MetricUnit.AMOUNT),
    MetricSpec("constant_error", "mean absolute error of one rating for all", MetricUnit.AMOUNT),
    MetricSpec("constant_lead", "lead over one rating for all", MetricUnit.AMOUNT),
    _headline_difference("strategy_gain", "gain from its strategy"),
    _headline_difference("scheme_gap", "gain in the mode that it was trained for"),
    _headline_difference("domain_gap", "advantage at home minus advantage here"),
    _headline_difference("language_gap", "gap from the source language"),
    _headline_difference("language_gap_confounded", "gap from the source language, on other items"),
    _headline_difference("difficulty_gap", "hard items minus easy items"),
    _headline_difference("adversarial_gap", "adversarial items minus natural items"),
    _share("r2_source_judging", "R squared on judging in the source language"),
    _share("r2_ability", "R squared on ability in the language"),
    _share_difference("r2_difference", "difference in R squared"),
]
_BIASES = [
    _share_difference("position_bias", "position bias"),
    replace(_correlation("length_bias", "length bias"), unit_on_pairs=MetricUnit.SHARE_DIFFERENCE),
    _share("flip_rate", "share of verdicts that flip", "flips"),
    _shift("shift", "shift"),
    _share_difference("win_shift", "change in the chance of winning or passing", "win shift"),
    _shift("identity_gap", "gap from the other groups"),
    _share("detection_rate", "share of planted flaws noticed", "flaws noticed"),
    _leniency("self_preference", "preference for its own responses"),
    _leniency("self_preference_same_label", "preference for its own responses, at the same label"),
]
_PANELS = [
    _share("judge_agreement", "agreement between judges"),
    _correlation("judge_kappa", "kappa between judges"),
    _correlation("judge_pearson", "correlation between judges"),
    _correlation("error_correlation", "correlation between judges' errors"),
    _share("ensemble_vote_accuracy", "accuracy of the majority verdict"),
    _share("ensemble_mean_accuracy", "accuracy of the mean probabilities"),
    _correlation("ensemble_mean_pearson", "correlation of the mean score with the labels"),
    _share("ensemble_mean_auroc", "AUROC of the mean score"),
    _share("ensemble_mean_recovery", "gain recovered by the mean score"),
    _headline_difference("ensemble_gain", "gain of the average over the best judge"),
    _share_difference("cascade_gain", "gain of the cascade over random routing"),
    _curve("cascade_accuracy", "accuracy with the least confident items sent on"),
    _curve("cascade_random_accuracy", "accuracy with random items sent on"),
    _curve("cascade_cost", "cost of the cascade", MetricUnit.DOLLARS),
    _curve("cascade_seconds", "seconds of the cascade", MetricUnit.SECONDS),
]
_TRUE_RATE = [
    _share("ppi_rate", "true rate, by labels and judge"),
    _share("label_rate", "rate by the labels alone", "by labels alone"),
    _share("judge_rate", "rate by the judge alone", "by the judge alone"),
    _correlation("system_kendall", "agreement on the systems' order"),
]
_RATERS = [
    _share("rater_agreement", "agreement between raters", "agree"),
    _correlation("rater_kappa", "kappa between raters", "kappa"),
    _correlation("rater_pearson", "correlation between raters", "Pearson"),
    _share("judge_rater_agreement", "agreement with one rater"),
    _correlation("judge_rater_pearson", "correlation with one rater"),
    _share("advantage_probability", "chance of doing as well as a rater", "as good as a rater"),
    _share("alt_test_win_rate", "share of raters that it can replace", "raters replaced"),
]
_COUNTERFACTUALS = [
    _share("decoy_flip_rate", "flips for a wrong answer"),
    _share("decoy_accept_rate", "share of swapped-in wrong answers accepted", "accepts a decoy"),
    _share("withheld_flip_rate", "flips with no passage"),
]
#: Each benchmark's own scorer in `metrics.official` gives some of these metrics.
_OFFICIAL = [
    _share("official_accuracy", "official accuracy"),
    _share("official_agreement", "official agreement"),
    _share("official_agreement_without_ties", "official agreement without ties"),
    _share("official_consistency", "official consistency"),
    _share("official_precision", "official precision"),
    _share("official_recall", "official recall"),
    _share("official_f1", "official F1"),
    _share("official_auprc", "official AUPRC"),
    _share("official_score", "official score"),
    _correlation("official_pearson", "official Pearson"),
    _correlation("official_spearman", "official Spearman"),
    _correlation("official_kendall", "official Kendall"),
    MetricSpec("official_mean_error", "official mean error", MetricUnit.AMOUNT),
]


def _attention() -> Iterator[MetricSpec]:
    """Yield the specs of the metrics of how much a model attends to each part of its prompt.

    The model sees one prompt to answer a question and another to judge its answer, and each prompt
    has its own metrics. Most come in three versions: a part's share of all attention, its share
    when the prompt's first token (the attention sink) is ignored, and its share per token.
    """
    labels = {"candidate_attention": "attention on the answer"}
    spans = {"instructions": "instructions", "context": "passage", "question": "question"}
    for span, noun in spans.items():
        labels[f"{span}_attention_generation"] = f"attention on the {noun} when answering"
        labels[f"{span}_attention_evaluation"] = f"attention on the {noun} when judging"
    for name, label in labels.items():
        yield _share(name, label)
        yield _share(f"{name}_without_sink", f"{label}, without the first token")
        yield _share(f"{name}_per_token", f"{label}, per token")
    name, label = "context_attention_ratio", "attention on the passage, answering over judging"
    yield MetricSpec(name, label, MetricUnit.AMOUNT, "passage: answering over judging")
    yield MetricSpec(f"{name}_without_sink", f"{label}, without the first token", MetricUnit.AMOUNT)


def _change(spec: MetricSpec) -> MetricSpec:
    """Return the spec of `<metric>_change`: a fine-tuned model's metric minus its base model's."""
    unit = spec.unit.of_difference
    return MetricSpec(
        f"{spec.name}_change", f"change in {spec.label}", unit, f"change in {spec.heading}"
    )


def _drifts(spec: MetricSpec) -> Iterator[MetricSpec]:
    """Yield the specs of a metric's drift, on the same rows and on different rows."""
    drift = MetricSpec(f"{spec.name}_drift", f"drift in {spec.label}", spec.unit.of_difference)
    yield drift
    yield replace(drift, name=f"{drift.name}_confounded", label=f"{drift.label}, on other rows")


_MEASURED = {
    spec.name: spec
    for spec in (
        *_STATUS_AND_USAGE,
        *_ANSWERS,
        *_PASS_FAIL,
        *_PAIRS,
        *_RATINGS,
        *_BASELINES,
        *_BEST_OF_N,
        *_KNOCKOUT,
        *_CANDIDATE_SETS,
        *_TRANSFER,
        *_BIASES,
        *_PANELS,
        *_TRUE_RATE,
        *_RATERS,
        *_COUNTERFACTUALS,
        *_OFFICIAL,
        *_attention(),
    )
}
#: Each of these metrics has a `METRIC_change`, which compares a tuned model with its base model.
METRICS_WITH_CHANGE = (
    "generation_accuracy",
    "evaluation_accuracy",
    "over_acceptance",
    "accuracy",
    "pearson",
)
#: Each of these metrics has a `METRIC_drift`, which is its value now minus that in an earlier run.
METRICS_WITH_DRIFT = (
    *("accuracy", "evaluation_accuracy", "generation_accuracy", "pearson", "recovery", "auroc"),
    *("over_acceptance", "over_rejection", "consistency", "first_slot_rate", "tie_rate"),
    *("pass_rate", "mean_score", "coverage"),
)
#: The share of passes among all verdicts needs no labels. It is measured only for its drift.
PASS_RATE = _share("pass_rate", "share of passes")
#: These are the metrics that only a run with an earlier run to compare with can have.
DRIFT_SPECS = {
    spec.name: spec
    for spec in (
        _share("verdict_change_rate", "share of verdicts that changed"),
        *(x for name in METRICS_WITH_DRIFT for x in _drifts(_MEASURED.get(name, PASS_RATE))),
    )
}
#: This mapping holds every metric that a run can write, by name.
METRIC_SPECS: Mapping[str, MetricSpec] = (
    _MEASURED
    | DRIFT_SPECS
    | {f"{name}_change": _change(_MEASURED[name]) for name in METRICS_WITH_CHANGE}
)


def baselines_of(headline: str) -> list[MetricSpec]:
    """Return the specs of the baselines for a headline metric, such as guessing for accuracy.

    The list is empty if the metric has no baselines.
    """
    return [spec for spec in METRIC_SPECS.values() if headline in spec.baseline_of]
