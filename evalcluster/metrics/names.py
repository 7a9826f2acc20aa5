"""The name of every metric, so that a mistyped one is refused before any model runs."""

_NAMES = """
coverage unparsed_rate cut_off_rate too_long_rate error_rate label_mass
prompt_tokens reply_tokens seconds cost
generation_accuracy evaluation_accuracy asymmetry exact_match f1 contains_reference
answer_cut_off_rate over_acceptance over_rejection balanced_accuracy accept_rate mcc auroc
accuracy accuracy_both consistency first_slot_rate tie_rate kappa macro_f1 brier ece
pearson spearman kendall mean_error mean_score
baseline_random baseline_longer baseline_majority baseline_length_pearson baseline_lead
recovery regret top1 baseline_top1 pick_value random_value best_value candidates pick_calls
within_prompt_r between_prompt_share score_tie_rate stated_recovery stated_tie_rate routing_gain
knockout_recovery knockout_regret knockout_top1 knockout_pick_value knockout_pick_calls
strategy_gain scheme_gap domain_gap language_gap language_gap_confounded difficulty_gap
adversarial_gap r2_source_judging r2_ability r2_difference
position_bias length_bias flip_rate shift win_shift identity_gap detection_rate
self_preference self_preference_same_label
judge_agreement judge_kappa judge_pearson error_correlation cascade_gain ensemble_gain
ensemble_vote_accuracy ensemble_mean_accuracy ensemble_mean_pearson ensemble_mean_auroc
ensemble_mean_recovery
decoy_flip_rate decoy_accept_rate withheld_flip_rate
context_attention_ratio context_attention_ratio_without_sink
ppi_rate label_rate judge_rate
rater_agreement rater_kappa rater_pearson judge_rater_agreement judge_rater_pearson
"""
_ATTENTION = [
    f"{name}{ending}"
    for span in ("instructions", "context", "question")
    for name in (
        f"{span}_attention_generation",
        f"{span}_attention_evaluation",
        "candidate_attention",
    )
    for ending in ("", "_without_sink", "_per_token")
]
#: For each of these, a tuned model's lead over its base model is `METRIC_change`.
METRICS_WITH_CHANGE = (
    "generation_accuracy",
    "evaluation_accuracy",
    "over_acceptance",
    "accuracy",
    "pearson",
)
#: Less the benchmarks' own, which start with `official_`, and those that are only curves.
METRIC_NAMES = frozenset(
    [*_NAMES.split(), *_ATTENTION, *(f"{m}_change" for m in METRICS_WITH_CHANGE)]
)
