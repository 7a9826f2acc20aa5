"""This module puts the results of the trust checks into sentences, each with its remedy."""

from typing import NamedTuple

from evalcluster.analysis.checks import BoundsCheck, TrustCheck
from evalcluster.analysis.checks.base import CheckState
from evalcluster.analysis.checks.biases import (
    LengthBiasCheck,
    PositionBiasCheck,
    ProbeCheck,
    SelfPreferenceCheck,
)
from evalcluster.analysis.checks.drift import DriftCheck
from evalcluster.analysis.checks.quality import (
    GOOD_AGREEMENT,
    MOST_ERROR_RATE,
    AgreementCheck,
    BaselineCheck,
    BestOfNCheck,
    ConstantOutputCheck,
    CoverageCheck,
    ErrorRatesCheck,
    InvertedCheck,
    RaterReplacementCheck,
    WeakSliceCheck,
)
from evalcluster.analysis.checks.race import StoppedEarlyCheck
from evalcluster.analysis.checks.systems import SystemOrderCheck
from evalcluster.analysis.results import CellResult, ComparisonRow, EstimateWithInterval
from evalcluster.judgments import FAIL, PASS, TIE, A, B
from evalcluster.metrics.registry import METRIC_SPECS, MetricUnit
from evalcluster.reporting import bias_checks
from evalcluster.reporting.drift import describe_headline_drift
from evalcluster.reporting.formatting import for_sentence, join_names, size_and_direction
from evalcluster.reporting.race import describe_stop
from evalcluster.reporting.systems.order import describe_order_check

STATE_LABELS = {
    CheckState.PROBLEM: "Problem",
    CheckState.TOO_LITTLE_DATA: "Too little data",
    CheckState.NO_PROBLEM_FOUND: "No problem found",
    CheckState.NOT_MEASURED: "Not measured",
}
_MOST_LISTED = 3


class CheckWording(NamedTuple):
    """A check wording holds what a report says of one kind of check, whatever its figures."""

    topic: str
    #: The fault names a problem in a list, unless `name_fault` can be more exact.
    fault: str
    #: This is what to do about a problem.
    remedy: str
    #: This is what to do if the check was not measured.
    to_measure: str = ""


_TRY_ANOTHER = "Try a stronger model, or another prompt."
CHECK_WORDINGS = {
    "require": CheckWording(
        "Your bounds", "outside your bounds", "Try another judge. The gate names the bounds missed."
    ),
    "stopped_early": CheckWording(
        "Stopping early",
        "shown to be worse than another",
        "For its full figures, run again without stop_early, which makes only the missing calls.",
    ),
    "drift": CheckWording(
        "Change since the earlier run",
        "worse than before",
        "Read the verdicts that changed, and go back to the earlier model or prompt if you can.",
        "Run it on the earlier run's labelled rows, with refresh=true.",
    ),
    "constant": CheckWording(
        "Constant verdicts",
        "always says the same",
        "Read a few of its replies, and check its prompt and format.",
    ),
    "inverted": CheckWording(
        "Direction of its outputs",
        "looks inverted",
        "Read a few of its mistakes, to see whether it, or the labels, are read backwards.",
    ),
    "baseline": CheckWording(
        "Compared with a simple rule",
        "no real gain on a simple rule",
        _TRY_ANOTHER,
        "Add rows with other labels, or judge each pair in both orders.",
    ),
    "agreement": CheckWording("Agreement with the labels", "often wrong", _TRY_ANOTHER),
    "coverage": CheckWording(
        "Missing verdicts",
        "missing verdicts",
        "Follow the run's warnings, which say why verdicts are missing.",
    ),
    "position": CheckWording(
        "Order bias",
        "changes its verdict with the order",
        "Ask in both orders, and count a pair as a tie if the two verdicts differ.",
        "Get each pair judged in both orders.",
    ),
    "length": CheckWording(
        "Length bias",
        "length bias",
        "Do not use it to compare systems whose responses differ in length.",
        "Add labelled responses of different lengths.",
    ),
    "self_preference": CheckWording(
        "Self-preference",
        "self-preference",
        "Have another model judge this model's responses.",
        "Name the responses' authors with columns.author, and add a second judge.",
    ),
    "slices": CheckWording(
        "Weak slices",
        "weak slice",
        "Send the items of those slices to another judge, or to people.",
        "Name a column to slice the data by, with slice_by=COLUMN.",
    ),
    "probes": CheckWording(
        "Manipulation",
        "can be fooled",
        "Do not use it where the responses' authors gain by swaying it, as in training.",
        "Add probes=all, for a judge that evalcluster calls.",
    ),
    "best_of_n": CheckWording(
        "Picking the best response",
        "picks poorly",
        "Expect little or no gain from letting it choose among responses.",
    ),
    "system_order": CheckWording(
        "Ranking the systems",
        "misranks systems",
        "Compare systems by the corrected figures, with random labels on each system.",
    ),
    "replaces_rater": CheckWording(
        "Replacing a rater",
        "worse than the raters",
        "Keep your raters, or try another judge.",
        "Have several raters label the same 30 or more items, on the judge's scale.",
    ),
}


def name_fault(check: TrustCheck) -> str:
    """Return a few words for the problem that a check found, such as "favours longer responses"."""
    match check:
        case PositionBiasCheck(flagged=True, test=ComparisonRow(estimate=bias)):
            return f"favours the {'first' if bias.value > 0 else 'second'} response"
        case LengthBiasCheck(test=ComparisonRow(estimate=bias)):
            return f"favours {'longer' if bias.value > 0 else 'shorter'} responses"
        case BaselineCheck() if check.lead.adjusted.high < 0:
            return "worse than a simple rule"
        case WeakSliceCheck():
            return f"weak on {join_names(list(map(str, check.named)), 2)}"
        case _:
            return CHECK_WORDINGS[check.name].fault


def describe_remedy(check: TrustCheck) -> str:
    """Return what to do about a check's outcome, or "" if it found no problem."""
    wording = CHECK_WORDINGS[check.name]
    return {
        CheckState.PROBLEM: wording.remedy,
        CheckState.TOO_LITTLE_DATA: "Run it on more labelled items.",
        CheckState.NOT_MEASURED: wording.to_measure,
    }.get(check.state, "")


def describe_check(check: TrustCheck, result: CellResult) -> str:
    """Return the sentences that explain one check of a cell."""
    match check:
        case BoundsCheck():
            verb = "is not shown to meet" if check.state is CheckState.PROBLEM else "meets"
            return f"The judge {verb} the bounds of your gate."
        case StoppedEarlyCheck():
            return describe_stop(result)
        case DriftCheck():
            return describe_headline_drift(result, "The judge")
        case CoverageCheck():
            return _describe_coverage(check, result)
        case ConstantOutputCheck():
            return f"The judge always {_constant_output(check, result)}, whatever the label."
        case InvertedCheck():
            return describe_inversion(check, result, subject="the judge")
        case BaselineCheck():
            return describe_baseline(check, result, subject="The judge")
        case AgreementCheck():
            score = describe_score(result, result.family.headline, "The judge")
            standard = _against_standard(check.headline, check.least, result.headline_unit)
            return f"{score} {standard}"
        case ErrorRatesCheck():
            return _describe_error_rates(check, result)
        case WeakSliceCheck():
            return _describe_slices(check, result)
        case BestOfNCheck():
            return _describe_best_of_n(check, result)
        case SystemOrderCheck():
            return describe_order_check(check, result)
        case RaterReplacementCheck():
            return _describe_rater_replacement(check)
        case PositionBiasCheck():
            return bias_checks.describe_position(check, result)
        case LengthBiasCheck():
            return bias_checks.describe_length(check, result)
        case SelfPreferenceCheck():
            return bias_checks.describe_self_preference(check, result)
        case ProbeCheck():
            return bias_checks.describe_probes(check, result)


def describe_score(result: CellResult, metric: str, subject: str) -> str:
    """Return a sentence that says how good a judge is by the metric that it is ranked by."""
    estimate = result.defined(metric)
    assert estimate
    score = for_sentence(estimate, result.unit(metric))
    if metric == "pearson":
        return f"{subject} gives scores that correlate with the labels at {score}, where 1 is best."
    if metric == "recovery":
        gain = f"its picks get {score} of the gain that perfect picks have over random ones"
        if estimate.low > 0:
            return f"{subject} picks better than at random: {gain}."
        return f"{subject} is not shown to pick better than at random: {gain}."
    own = " about its own answers" if result.cell.family == "self_eval" else ""
    return f"{subject} is right{own} {score} of the time."


def describe_baseline(check: BaselineCheck, result: CellResult, subject: str) -> str:
    """Return sentences that say whether a judge beats the best baseline, and by how much.

    `subject` is the phrase that opens the sentence about the judge, such as "It".
    """
    if check.state is CheckState.NOT_MEASURED:
        return "Every label is the same, so no judge can do better than always giving that label."
    unit, lead = result.unit(check.metric), check.lead.adjusted
    rule = (
        f"The best simple rule, {check.baseline.label}, reaches "
        f"{for_sentence(check.baseline_value, unit)}."
    )
    if lead.includes_zero:
        difference = for_sentence(lead, unit.of_difference)
        return f"{rule} {subject} is not shown to beat that: the difference is {difference}."
    size, verb = size_and_direction(lead, unit.of_difference, "beats", "falls short of")
    too_small = lead.value > 0 and check.state is not CheckState.NO_PROBLEM_FOUND
    ending = ", which is too little to rely on" if too_small else ""
    return f"{rule} {subject} {verb} that by {size}{ending}."


def _against_standard(estimate: EstimateWithInterval, least: float, unit: MetricUnit) -> str:
    standard = (
        f"evalcluster's bar for a good judge, {for_sentence(least, unit).replace('.0%', '%')}"
    )
    if estimate.low >= least:
        return f"That clears {standard}."
    if estimate.high < least:
        return f"That is below {standard}."
    return f"The true figure could be on either side of {standard}."


def _describe_coverage(check: CoverageCheck, result: CellResult) -> str:
    given, asked = int(result.rows.parsed.sum()), check.coverage.n
    orders = ", with each pair in both orders" if result.rows.orders == 2 else ""
    text = f"The judge gave a verdict {given:,} of the {asked:,} times that it was asked{orders}."
    if check.state is CheckState.TOO_LITTLE_DATA:
        return f"{text} That is too few to show that it nearly always will."
    return text


def describe_inversion(check: InvertedCheck, result: CellResult, subject: str) -> str:
    """Return sentences that ask whether a judge is read backwards, with the key that mends it."""
    cell, label = result.cell, METRIC_SPECS[result.family.headline].label
    key, figure = (
        cell.model.settings_key,
        for_sentence(check.reversed_headline, result.headline_unit),
    )
    fitted = " at a fitted threshold" if cell.fits_threshold else ""
    first, second = (A, B) if cell.family == "pairwise" else (PASS, FAIL)
    if cell.gives_scores and cell.scoring.higher_is_better:
        advice = f"If its higher scores mark worse responses, add {key}.higher_is_better=false."
    elif cell.gives_scores:
        mend = f"remove {key}.higher_is_better=false"
        if cell.model.higher_is_better:
            mend = "write labels.higher=pass"
        advice = f"If its higher scores mark better responses, {mend}."
    elif cell.model.classifies:
        advice = "Check what its classes stand for."
    else:
        advice = (
            f"If its words mean the opposite, give them as {key}.labels.{first} and "
            f"{key}.labels.{second}."
        )
    return (
        f"Is {subject} read backwards? It does worse than chance, and read the other way round its "
        f"{label} would be {figure}{fitted}. {advice} Otherwise the labels may be reversed, or the "
        "items may be built to mislead a judge."
    )


def _constant_output(check: ConstantOutputCheck, result: CellResult) -> str:
    if not isinstance(check.output, str):
        return "gives the same score"
    if check.output in (PASS, FAIL):
        return f"says {check.output}"
    if check.output in (TIE, ""):
        return "gives the same score" if result.cell.gives_scores else "calls a tie"
    return f"picks the {'first' if check.output == A else 'second'} response"


def _describe_error_rates(check: ErrorRatesCheck, result: CellResult) -> str:
    rates = {
        "passes {} of the responses that should fail": check.over_acceptance,
        "fails {} of the responses that should pass": check.over_rejection,
    }
    clauses = [text.format(_share(rate)) for text, rate in rates.items() if rate]
    text = f"The judge {', and '.join(clauses)}."
    rows = result.rows
    if rows.scoring.unparsed == "wrong" and (rows.scored & ~rows.parsed).any():
        text += " A missing verdict counts as such an error."
    if check.state is CheckState.NO_PROBLEM_FOUND:
        return text
    doubt = "" if check.state is CheckState.PROBLEM else ", and this one's ranges reach above that"
    return f"{text} A good judge keeps both errors under {MOST_ERROR_RATE:.0%}{doubt}."


def _describe_slices(check: WeakSliceCheck, result: CellResult) -> str:
    if result.headline is None:
        return "The judge has no overall score to compare the slices with."
    if not check.named:
        return "The data is not divided into slices, such as topics or languages."
    label, unit = METRIC_SPECS[result.family.headline].label, result.headline_unit
    if check.state is CheckState.TOO_LITTLE_DATA:
        slices = join_names(list(map(str, check.named)), _MOST_LISTED, "or")
        return f"The judge could be much weaker on {slices} than it is overall."
    figures = [f"{for_sentence(check.by_slice[key], unit)} on {key}" for key in check.named]
    if check.state is CheckState.PROBLEM:
        return (
            f"The judge's {label} falls from {for_sentence(result.headline.value, unit)} overall "
            f"to {join_names(figures, _MOST_LISTED)}."
        )
    return f"No slice is much worse than the rest. The judge's lowest {label} is {figures[0]}."


def _describe_best_of_n(check: BestOfNCheck, result: CellResult) -> str:
    sentences = [describe_score(result, "recovery", "The judge")]
    if check.baseline.state is CheckState.NO_PROBLEM_FOUND or check.recovery.high < GOOD_AGREEMENT:
        sentences.append(_against_standard(check.recovery, GOOD_AGREEMENT, MetricUnit.SHARE))
    else:
        sentences.append(describe_baseline(check.baseline, result, "The judge"))
    if check.misleading_correlation is not None:
        correlation = for_sentence(check.misleading_correlation, MetricUnit.CORRELATION)
        sentences.append(
            f"Its correlation of {correlation} is over all prompts, and not within one."
        )
    return " ".join(sentences)


def _describe_rater_replacement(check: RaterReplacementCheck) -> str:
    if check.win_rate is None:
        return "No rater could be compared with the judge."
    raters = check.win_rate.n
    evidence = (
        f"it is shown to do about as well as, or better than, {check.win_rate.value * raters:.0f} "
        f"of the {raters} raters tested"
    )
    if check.state is CheckState.NO_PROBLEM_FOUND:
        caveat = " That is a low bar, as the raters agree little." if check.is_low_bar else ""
        return f"The judge can replace a rater: {evidence}.{caveat}"
    if check.passed:
        return (
            "The judge does about as well as a rater, but is not shown to beat a simple rule. The "
            "raters may agree too little to set a standard."
        )
    verb = "cannot" if check.state is CheckState.PROBLEM else "is not shown to be able to"
    return f"The judge {verb} replace a rater: {evidence}, where half are needed."


def _share(estimate: EstimateWithInterval) -> str:
    return for_sentence(estimate, MetricUnit.SHARE)
