"""These tests check what a run concludes about the systems that wrote the responses."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalcluster
from tests.analysis.recorded_judges import decision, states

HANNA_CRITERIA = ("relevance", "coherence", "empathy", "surprise", "engagement", "complexity")


class Logs:
    """Each system answers each prompt, and passes at its own rate."""

    def __init__(self, prompts=1000, seed=0, **rates):
        self.random, rates = np.random.default_rng(seed), rates or {"terse": 0.7, "wordy": 0.55}
        self.prompt, self.author = np.repeat(range(prompts), len(rates)), np.tile([*rates], prompts)
        self.good = self.chance(np.tile([*rates.values()], prompts))

    def chance(self, share):
        return self.random.random(len(self.author)) < share

    def wrong_on(self, share):
        return self.good ^ self.chance(share)

    def flattering(self, author, share):
        return self.good | ((self.author == author) & self.chance(share))

    def run(self, workspace, judges, labelled, kept=slice(None), **keys):
        def words(passes):
            return pd.Series(passes).map({True: "pass", False: "fail"})

        table = pd.DataFrame(
            {
                "prompt": [f"q{n}" for n in self.prompt],
                "response": [f"{n:05}" for n in range(len(self.author))],
                "author": self.author,
                "label": words(self.good).where(np.broadcast_to(labelled, len(self.good))),
                **{name: words(passes) for name, passes in judges.items()},
            }
        )
        table[kept].to_csv(file := workspace.folder / "logs.csv", index=False)
        results = workspace.run((), data=str(file), recorded=list(judges), **keys)
        return results, " ".join(workspace.printed().split())


def figures(results, metric, model=None):
    rows = results.systems[results.systems.other_system.isna() & (results.systems.metric == metric)]
    return (rows[rows.model == model] if model else rows).set_index("system")


def kendalls(results):
    return results.metrics.query("metric == 'system_kendall'").groupby("model").value.mean()


def test_arena_gives_the_published_win_rates_and_shows_claudes_judge_favouring_claude(
    workspace, data_dir
):
    results = workspace.run(
        (),
        data=str(data_dir / "arena_votes/votes.csv"),
        recorded=["gpt4", "claude3", "gpt35"],
        columns={"label": "winner", "author_a": "model_a", "author_b": "model_b", "id": "num"},
    )

    def first_two(*which):
        return [*figures(results, *which).value.nlargest(2).round(4).items()]

    assert first_two("label_mean") == [("gpt-4", 0.7832), ("claude-v1", 0.7303)]
    assert first_two("judge_mean", "gpt4") == [("gpt-4", 0.8003), ("claude-v1", 0.7903)]
    assert first_two("judge_mean", "claude3") == [("claude-v1", 0.7082), ("gpt-4", 0.6848)]
    assert first_two("judge_mean", "gpt35") == [("claude-instant-v1", 0.564), ("claude-v1", 0.5617)]
    assert dict(kendalls(results).round(4)) == {"gpt4": 0.9263, "claude3": 0.8737, "gpt35": 0.7684}
    text = " ".join(workspace.printed().split())
    assert "gpt-4 is the best of the 20 systems." in text
    assert "Without labels, claude3 would put claude-v1 first." in text


def test_hanna_gives_the_published_agreement_on_the_systems_order(workspace, data_dir):
    results = workspace.run(
        (),
        data=str(data_dir / "hanna/ratings.csv"),
        recorded=["beluga", "chatgpt"],
        criteria={name: {"label": [f"{name}_r{n}" for n in "123"]} for name in HANNA_CRITERIA},
        columns={"author": "system", "group": "prompt_id"},
        exclude={"system": ["Human"]},
    )
    assert dict(kendalls(results).round(2)) == {"beluga": 0.70, "chatgpt": 0.47}
    assert set(results.systems.criterion) == set(HANNA_CRITERIA)
    opening = workspace.report().read_text().split('id="criteria"')[1].split("</section>")[0]
    assert "complexity</a>: <b>It is too close to call between GPT-2 (tag) and GPT-2." in opening


def test_a_judge_that_flatters_a_worse_system_is_corrected_and_not_chosen_to_rank(workspace):
    logs = Logs(prompts=2000)
    judges = {"flatterer": logs.flattering("wordy", 0.5), "noisy": logs.wrong_on(0.2)}
    results, text = logs.run(workspace, judges, logs.chance(0.2), random_labels=True)

    assert figures(results, "judge_mean", "flatterer").value.idxmax() == "wordy"
    for judge in judges:
        assert figures(results, "rank", judge)[["value", "low", "high"]].T.to_dict("list") == {
            "terse": [1, 1, 1],
            "wordy": [2, 2, 2],
        }
        wordy = figures(results, "corrected_mean", judge).loc["wordy"]
        assert wordy.low < 0.55 < wordy.high
    bias = figures(results, "judge_bias", "flatterer")
    assert bias.low["wordy"] < 0.45 / 2 < bias.high["wordy"]
    assert bias.low["terse"] < 0 < bias.high["terse"]

    assert decision(results).model == "flatterer"
    assert decision(results, "rank_systems").model == "noisy"
    assert states(results, "system_order") == {"flatterer": "problem", "noisy": "no_problem_found"}
    assert "terse is better than wordy." in text
    assert "Without labels, flatterer would put wordy first." in text
    assert "Whom each judge favours" in workspace.report().read_text()


@pytest.mark.parametrize("share", [0, 0.6])
def test_without_random_labels_the_order_is_said_to_be_the_judges_alone(workspace, share):
    logs = Logs()
    results, text = logs.run(workspace, {"j": logs.flattering("wordy", 0.6)}, logs.chance(share))
    assert "Not verified: by j alone, wordy is ahead." in text
    assert ("Those labels disagree with the judge: they put terse ahead." in text) == bool(share)
    assert "action=label" in text
    assert not {"corrected_mean", "judge_bias"} & set(results.systems.metric)


def test_a_useless_judge_is_not_chosen_and_leaves_the_labels_answer_as_it_is(workspace):
    logs = Logs()
    judges = {"coin": logs.chance(0.5), "knows_the_author": logs.author == "terse"}
    results, text = logs.run(workspace, judges, logs.chance(0.4), random_labels=True)
    assert decision(results, "rank_systems").decision in ("use_none", "undecided")
    for judge in judges:
        moved = figures(results, "corrected_mean", judge).value
        assert (moved - figures(results, "label_mean").value).abs().max() < 0.005
    assert "terse is better than wordy." in text


def test_verdicts_that_are_missing_on_bad_responses_do_not_lift_a_system(workspace):
    logs = Logs()
    verdicts = np.where((logs.author == "wordy") & ~logs.good & logs.chance(0.8), None, logs.good)
    results, _ = logs.run(workspace, {"j": verdicts}, logs.chance(0.3), random_labels=True)
    assert figures(results, "judge_mean").value["wordy"] > 0.8
    wordy = figures(results, "corrected_mean").loc["wordy"]
    assert wordy.low < 0.55 < wordy.high

    _, text = logs.run(workspace, {"j": verdicts}, False, name="unlabelled")
    assert "of the responses of wordy. They are left out, and may be its worst." in text


def test_a_handful_of_rows_names_no_better_system(workspace):
    logs = Logs(prompts=3, terse=1, wordy=0)
    results, text = logs.run(workspace, {"j": logs.good}, True)
    assert "It is too close to call between terse and wordy." in text
    assert decision(results, "rank_systems").decision == "undecided"


def test_the_labels_that_are_said_to_settle_an_open_lead_do_settle_it(workspace):
    logs = Logs(prompts=3000, seed=1, terse=0.7, wordy=0.6)
    judges, order = {"j": logs.wrong_on(0.2)}, logs.random.permutation(6000)
    _, text = logs.run(workspace, judges, order < 200, random_labels=True)
    assert "too close to call" in text
    more = int(text.split("Next: About ")[-1].split()[0].replace(",", ""))
    assert f"budget={more}" in text
    _, text = logs.run(workspace, judges, order < 200 + more, random_labels=True)
    assert "terse is better than wordy." in text


def test_systems_that_answered_only_the_easy_prompts_are_compared_on_those(workspace):
    logs = Logs(prompts=400, old=0, new=0)
    logs.good = logs.chance(
        np.where(logs.prompt < 200, np.where(logs.author == "old", 0.9, 0.7), 0)
    )
    kept = (logs.author == "old") | (logs.prompt < 200)
    results, text = logs.run(workspace, {"j": logs.good}, True, kept)
    assert figures(results, "label_mean").value.idxmax() == "new"
    assert "old is better than new." in text
    assert "On the prompts that both answered, the gap is" in text


def test_a_system_with_no_label_has_no_rank(workspace):
    logs = Logs(prompts=300, a=0.8, b=0.4, c=0.95)
    labelled = logs.chance(0.5) & (logs.author != "c")
    results, text = logs.run(workspace, {"j": logs.good}, labelled, random_labels=True)
    rank = figures(results, "rank").loc["c"]
    assert (np.isnan(rank.value), rank.low, rank.high) == (True, 1, 3)
    assert "the rank of c is unknown" in text
    assert "a is better than b." in text


def test_too_many_authors_are_said_not_to_be_compared(workspace):
    logs = Logs(prompts=2, **{f"user{n}": 0.5 for n in range(101)})
    results, text = logs.run(workspace, {"j": logs.good}, True)
    assert results.systems.empty
    assert "101 authors" in text


def passes(response):
    return response.endswith("good")


def only_labelled(lab, table, **keys):
    table.to_csv("logs.csv", index=False)
    keys |= {"function": passes, "unlabelled": "none", "mlflow": lab.mlflow}
    results = evalcluster.evaluate(data="logs.csv", **keys)
    return results, Path(results.output_dir, "report.html").read_text()


def versions(**rates):
    """Return 200 responses of each version, of which the first are the good ones."""
    return pd.DataFrame(
        {"id": f"{name}{n}", "author": name, "prompt": f"q{n}", "response": f"{name} {kind}"}
        for name, rate in rates.items()
        for n, kind in enumerate(np.where(np.arange(200) < 200 * rate, "good", "bad"))
    )


def truth(table):
    return table.response.map(passes).map({True: "pass", False: "fail"})


def test_a_judge_that_saw_only_chosen_rows_does_not_speak_for_the_rest(lab):
    table = versions(v1=0.8, v2=0.5)
    is_picked = (truth(table) == "pass") == (table.author == "v2")
    results, text = only_labelled(lab, table.assign(label=truth(table).where(is_picked)))
    assert set(results.systems.metric) <= {"label_mean", "rank"}
    assert "v2 is ahead" not in text

    _, text = only_labelled(lab, table.assign(label=truth(table).where(table.index > 3)))
    assert "v1 is better than v2." in text


def test_rows_that_came_after_the_draw_count_although_no_judge_saw_them(lab):
    table = versions(v1=0.8, v2=0.4, v3=0.95)
    table[:400].to_csv("logs.csv", index=False)
    sheet = evalcluster.evaluate(action="label", data="logs.csv", budget=100)
    drawn = table[table.id.isin(pd.read_csv(sheet).id)]
    drawn.assign(label=truth(drawn))[["id", "label"]].to_csv(sheet, index=False)
    _, text = only_labelled(lab, table, labels_from=str(sheet))
    assert "v1 is better than v2." in text
    assert "the rank of v3 is unknown" in text

    _, text = only_labelled(lab, table.replace({"author": {"v3": "v2"}}), labels_from=str(sheet))
    assert "v1 is better" not in text


def test_a_few_labels_that_show_no_gap_are_no_reason_to_stop_labelling(workspace):
    logs = Logs(prompts=500, terse=0.8, wordy=0.55)
    labelled = np.zeros(1000, bool)
    for author, good in product(("terse", "wordy"), (True, False)):
        labelled[np.flatnonzero((logs.author == author) & (logs.good == good))[:8]] = True
    _, text = logs.run(workspace, {"coin": logs.chance(0.5)}, labelled, random_labels=True)
    assert "too uncertain to say how many labels would settle it. Get 200 more." in text
