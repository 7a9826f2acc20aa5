"""These tests use the sections on mistakes and disagreements of report.html in a real browser."""

import random
import re
from collections import Counter

import numpy as np
import pytest

from evalcluster.metrics.error_cases import error_cases, row_credits
from evalcluster.metrics.families import FAMILIES
from evalcluster.plugins import Reply
from evalcluster.reporting import html
from tests import simulated
from tests.support import graded, metric, pairs, sums
from tests.workspace import scripted

TRAP = '</script><script>document.title = "ran"</script><img src="http://127.0.0.1:9/x"> 한글'
OTHER = {"A": "B", "B": "A"}


class Section:
    """A section reads one of the two sections, and sets its controls as a reader would."""

    def __init__(self, page, id):
        self.page, self.root = page, page.locator(f"#{id}")

    def choose(self, **choices):
        """Choose the option that starts with each text, or type the text of a search."""
        for name, text in choices.items():
            field = self.root.locator(f"[name={name}]")
            if name == "text":
                field.fill(text)
            else:
                self.page.wait_for_selector("[aria-busy=true]", state="detached")
                options = field.locator("option").all_text_contents()
                field.select_option(label=min((o for o in options if o.startswith(text)), key=len))
        self.page.wait_for_selector("[aria-busy=true]", state="detached")
        return self

    def text(self, part):
        return self.root.locator(part).first.inner_text()

    def ids(self):
        self.root.locator(".more").evaluate("(more) => { while (!more.hidden) more.click(); }")
        places = self.root.locator(".case .place").all_text_contents()
        return [place.split(" · ")[0].removeprefix("item ") for place in places]

    def table(self, part=".counts"):
        cells = self.root.locator(f"{part} tbody tr").evaluate_all(
            "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        )
        return {
            name: [int(x.replace(",", "")) for x in rest if "%" not in x] for name, *rest in cells
        }

    def counts(self):
        return {name: count for name, [count] in self.table().items()}

    def first_case(self):
        case = self.root.locator(".case").first
        case.locator("summary").first.click()
        return case


@pytest.fixture
def sections(workspace, opened, monkeypatch):
    monkeypatch.setattr(html, "benchmark_figures", lambda view: [])  # They take most of the time.

    def open_(width=1280):
        page = opened(workspace.report(), width)
        return Section(page, "evidence"), Section(page, "disagreements")

    return open_


def pair(n, **columns):
    texts = {"prompt": f"Task <{n}>", "response_a": f"one {n}", "response_b": f"two {n}"}
    return {"id": str(n), **texts, "label": "A", **columns}


def run_recorded(workspace, rows, judges, **keys):
    return workspace.run((), data=workspace.table(rows), recorded=judges, **keys)


def test_every_error_of_the_chosen_judge_is_listed_once_and_can_be_filtered(workspace, sections):
    # The verdicts are those of both orders, in terms of the pair's own A and B.
    verdicts = ["AA"] * 60 + ["BB"] * 30 + ["AB"] * 7 + [("tie", "tie")] * 2 + [("A", "Hm.")]
    rows = [
        pair(n, subset="xy"[n % 2], a_poor="B", a_poor_swapped="A")
        | {"good": first, "good_swapped": OTHER.get(second, second)}
        for n, (first, second) in enumerate(verdicts)
    ]
    results = run_recorded(workspace, rows, "a_poor,good", ties=False)
    mistakes, _ = sections()
    assert mistakes.text(".totals").startswith(
        "good has 200 labelled judgments: 128 right, 67 wrong, 4 tied (half right), "
        "1 with no verdict (counted as wrong)."
    )
    assert metric(results, "accuracy", model="good").value == pytest.approx((128 + 4 / 2) / 200)
    assert mistakes.text(".found") == "It goes wrong on 40 items. All are listed."
    mistakes.root.locator(".more").click()
    assert mistakes.root.locator(".case").count() == 20
    assert sorted(map(int, mistakes.ids())) == list(range(60, 100))
    assert sorted(mistakes.choose(kind="Tie").ids()) == ["97", "98"]
    assert mistakes.choose(kind="No verdict").ids() == ["99"]
    assert "Hm." in mistakes.first_case().inner_text()
    assert sorted(mistakes.choose(kind="Order flip", slice="subset=y").ids()) == ["91", "93", "95"]
    assert mistakes.choose(text="TWO 93").ids() == ["93"]
    assert "on 3 items in subset=y. The search for “TWO 93” finds 1 among them." in (
        mistakes.text(".found")
    )
    assert len(mistakes.choose(text="", slice="All", judge="a_poor").ids()) == 100


def test_a_case_is_shown_in_full_with_the_prompts_as_sent(workspace, sections):
    def thinking(request):
        return Reply(text=f"<think>Hm, [[B]]?</think>{scripted(request).text}")

    long = " " + " ".join(f"w{n}" for n in range(5000))
    workspace.run(benchmark=sums() | pairs(text=long), verdict="text", reply=thinking)
    mistakes, _ = sections(width=375)
    assert mistakes.choose(benchmark="pairs", text="task <4>").ids() == ["004"]
    case = mistakes.first_case()
    assert "judge: A, wrong with A shown first; B, right with B shown first" in case.inner_text()
    texts = case.locator(".part pre").all_text_contents()
    assert texts == [f"Task <4>{long}", "poor and long", "good"]
    replies = case.locator(".reply > pre").all_text_contents()
    assert replies == ["<think>Hm, [[B]]?</think>I say [[A]]"] * 2
    sent = [text.removeprefix("[user]\n") for text in case.locator(".sent pre").all_text_contents()]
    assert sorted(sent) == sorted(x for x in workspace.prompts() if "Task <4>" in x)
    assert "Response A:\ngood" in sent[1]
    assert mistakes.page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_surest_mistakes_come_first(workspace, sections):
    chances = [0.6, 0.99, 0.7, 0.2, 0.9]

    def reply(request):
        chance = chances[int(re.search(r"<(\d)>", request.messages[-1].content)[1])]
        return Reply(probabilities=(1 - chance, chance))

    workspace.run(data=workspace.table(map(pair, range(5))), reply=reply)
    mistakes, disagreements = sections()
    assert mistakes.ids() == ["1", "4", "3", "2", "0"]
    assert "Probability 99.0%." in mistakes.first_case().inner_text()
    assert disagreements.text(".notice") == "No benchmark has two judges to compare."


def test_too_many_mistakes_give_a_stated_fair_sample_and_true_counts(
    workspace, sections, monkeypatch
):
    monkeypatch.setattr(html, "_MOST_BYTES", 800_000)
    # The page needs six bytes for each "<".
    rows = [
        pair(n, j="B", k="AB"[n % 3 > 0], subset="rare" if n == 502 else "usual")
        | {"response_a": f"{n} " + "<" * (2000 if n % 2 else 10)}
        for n in range(1000)
    ]
    run_recorded(workspace, rows, "j,k")
    mistakes, disagreements = sections()
    assert (workspace.folder / "report.html").stat().st_size <= 800_000
    sample = list(map(int, mistakes.choose(judge="j").ids()))
    assert 50 < len(sample) < 200
    found = mistakes.text(".found")
    assert f"on 1,000 items. A random sample of {len(sample)} is listed." in found
    assert "(seed 0)" in found
    assert np.mean([n % 2 for n in sample]) == pytest.approx(0.5, abs=0.13)
    assert np.mean(sample) == pytest.approx(500, abs=90)
    assert "and covers only that sample" in mistakes.choose(text="task <9").text(".found")

    assert "It has no item from subset=rare (1)." in mistakes.choose(text="", judge="k").text(
        ".found"
    )
    assert mistakes.choose(slice="subset=rare").ids() == ["502"]
    assert "on 665 items in subset=usual." in mistakes.choose(slice="subset=usual").text(".found")
    assert disagreements.counts()["Only k is right"] == 334
    assert "They disagree on 334 items. A random sample" in disagreements.text(".found")


def test_judges_whose_verdicts_do_not_fit_are_announced(workspace, sections, monkeypatch):
    monkeypatch.setattr(html.examples, "_SHARE_FOR_VERDICTS", 800 / html._MOST_BYTES)
    run_recorded(workspace, [pair(n, j="A", k="B", m="B") for n in range(4)], "j,k,m")
    mistakes, _ = sections()
    kept = mistakes.root.locator("[name=judge] option").count()
    assert 0 < kept < 3
    assert f"no room for the verdicts of {3 - kept} judge" in mistakes.text(".notice")


def test_any_two_judges_are_compared_as_the_judgments_say(workspace, sections):
    draw = random.Random(0)
    rows = [
        pair(n, label=draw.choice(["A", "A", "B", None]), subset="xy"[n % 2])
        | {
            c: draw.choice(["A", "A", "B", "tie", "Hm."])
            for c in ("j", "j_swapped", "k", "k_swapped")
        }
        | {
            "once": draw.choice("AB"),
            "scorer_a": draw.randint(1, 9),
            "scorer_b": draw.randint(1, 9),
        }
        for n in range(80)
    ]
    results = run_recorded(workspace, rows, "j,k,once,scorer", ties=False)
    judged = results.judgments.fillna({"verdict": "", "label": ""})
    _, disagreements = sections()
    for one, other in (("j", "k"), ("scorer", "j"), ("k", "once")):
        keys = ["id", "label"] + ["swapped"] * (one != "scorer")
        both = judged[judged.model == one].merge(judged[judged.model == other], on=keys)
        names = ["Neither is right", f"Only {one} is right", f"Only {other} is right"]
        index = (both.verdict_x == both.label) + 2 * (both.verdict_y == both.label)
        both["result"] = np.take([*names, "Both are right"], index)
        differ = both.verdict_x != both.verdict_y
        both.loc[both.label == "", "result"] = "No label, and they " + differ.map(
            {True: "disagree", False: "agree"}
        )
        both = both[both.label + both.verdict_x + both.verdict_y != ""]

        disagreements.choose(one=one, other=other, slice="All", outcome="All")
        assert disagreements.counts() == Counter(both.result)
        assert f"disagree in {differ.sum()} of the {len(both)}" in disagreements.text(".totals")
        assert sorted(disagreements.ids()) == sorted(set(both.id[differ]))
        reading = disagreements.text(".reading")
        assert ("their figures can differ" in reading) == (other == "once")
        if other != "once":
            accuracies = [f"{metric(results, 'accuracy', model=m).value:.1%}" for m in (one, other)]
            assert re.findall(r"[\d.]+%", reading) == accuracies

        in_y = both[both.id.astype(int) % 2 == 1]
        counts = disagreements.choose(slice="subset=y", outcome=names[1]).counts()
        assert Counter(counts) == Counter(in_y.result)
        assert disagreements.table(".by-slice")["subset=y"] == list(counts.values())
        assert sorted(disagreements.ids()) == sorted(set(in_y.id[in_y.result == names[1]]))
    assert disagreements.choose(other="k").text(".totals") == "Choose two different judges."


def single(n, **columns):
    return {"id": str(n), "prompt": f"q{n}", "response": "r", **columns}


@pytest.mark.parametrize("labelled", [True, False])
def test_passes_and_fails_are_compared(workspace, sections, labelled):
    words = {"p": "pass", "f": "fail"}
    cases = ["ppp", "fff", "ppf", "ffp", "pfp", "fpp"]
    rows = [
        single(n, j=words[j], k=words[k]) | ({"label": words[label]} if labelled else {})
        for n, (label, j, k) in enumerate(cases)
    ]
    run_recorded(workspace, rows, "j,k")
    _, disagreements = sections()
    counts = disagreements.choose(one="j", other="k").counts()
    assert list(counts.values()) == ([2, 2, 1, 1] if labelled else [3, 3])
    assert sorted(disagreements.ids()) == ["2", "3", "4"]
    disagreements.choose(text="q4")
    assert re.search(r"j: fail(, wrong)?\nk: pass", disagreements.text(".case"))


def test_ratings_are_compared_on_the_labels_scale(workspace, sections):
    cases = [(1, 1, 1), (5, 5, 5), (2, 2, 4), (4, 4, 1), (3, 5, 3), (3, 2, 4), (1, 1, "Hm.")]
    rows = [
        single(n, label=label, j=j, k=k, reward=100.5 * label - 7)
        for n, (label, j, k) in enumerate(cases)
    ]
    results = run_recorded(workspace, rows, "j,k,reward")
    mistakes, disagreements = sections()
    assert disagreements.choose(one="j", other="k").counts() == {
        "They agree": 2,
        "j is closer to the label": 2,
        "k is closer to the label": 1,
        "They disagree, and are equally far off": 1,
        "Only one gave a score": 1,
    }
    assert "disagree if they are more than 0.69 apart" in disagreements.text(".reading")
    assert sorted(disagreements.choose(other="reward", outcome="reward is").ids()) == ["4", "5"]
    assert mistakes.choose(judge="j").ids() == ["4", "5"]
    assert metric(results, "accuracy", model="j").value == pytest.approx(5 / 7)
    assert mistakes.choose(judge="reward").ids() == []


def test_scores_on_different_scales_are_compared_without_labels(workspace, sections):
    rows = [single(n, j=n % 5 + 1, k=100.5 * (n % 5 if n else 4)) for n in range(40)]
    run_recorded(workspace, rows, "j,k")
    mistakes, disagreements = sections()
    assert "so no mistake can be found" in mistakes.text(".totals")
    assert list(disagreements.counts().values()) == [39, 1]
    assert disagreements.ids() == ["0"]


def test_models_that_judge_their_own_answers_share_nothing(workspace, sections):
    workspace.run("ab", benchmark=sums(), mode="self_eval")
    mistakes, disagreements = sections()
    assert "have no judgment in common" in disagreements.text(".totals")
    assert not disagreements.root.locator(".counts").is_visible()
    assert mistakes.choose(text="<3>").ids() == [f"3 ({mistakes.text('.totals')[0]}#0)"]
    assert mistakes.first_case().locator(".part pre").all_inner_texts()[1:] == ["0", "4"]


def test_a_match_between_candidates_shows_both(workspace, sections):
    studies = [{"benchmark": "graded"}, {"benchmark": "sums", "samples": 2}]
    workspace.run(benchmark=graded() | sums(), mode="pairwise", studies=studies)
    mistakes, _ = sections()
    case = mistakes.choose(benchmark="graded", text="4.1 vs 4.5").first_case()
    assert case.locator(".part pre").all_inner_texts()[1:] == ["worth 1 stars", "worth 5 stars"]
    case = mistakes.choose(benchmark="sums", text="<4>").first_case()
    assert re.search(r"Response A:\s+5\s.*Response B:\s+0\s", case.inner_text(), re.S)


def test_users_text_stays_text_and_is_left_out_of_the_copy_without_quotes(workspace, sections):
    rows = [
        pair(f"{TRAP}{n}", prompt=TRAP, response_a="secret", subset=f"<i>{n % 2}", k="A")
        | {"<b>j</b>": f"{TRAP} [[B]]"}
        for n in range(4)
    ]
    run_recorded(workspace, rows, "<b>j</b>,k")
    mistakes, disagreements = sections(width=375)
    for section in (mistakes.choose(judge="<b>j</b>"), disagreements):
        case = section.choose(slice="subset=<i>1", text="<IMG").first_case()
        assert {TRAP, f"{TRAP} [[B]]"} <= set(case.locator("pre").all_text_contents())
        assert section.root.locator("script, img, i, b b").count() == 0
    assert mistakes.page.evaluate("document.documentElement.scrollWidth") <= 375
    bare = html.ReportPage(workspace.run_report).without_quotes()
    assert not re.search("secret|한글|<script", bare)
    assert 'id="evidence"' in bare
    assert 'id="disagreements"' in bare


@pytest.mark.parametrize("unparsed", ["wrong", "tie", "drop"])
@pytest.mark.parametrize(
    ("family", "labels"), [("pairwise", "AB"), ("pass_fail", ["pass", "fail"])]
)
def test_whatever_lowers_accuracy_is_an_error_case(family, labels, unparsed):
    draw = random.Random(0)
    verdict = draw.choices([*labels, "tie", None], k=60)
    rows = simulated.rows(
        {"unparsed": unparsed},
        label=draw.choices(labels, k=60),
        verdict=verdict,
        status=["ok" if one else "unparsed" for one in verdict],
    )
    earned = row_credits(rows, family)
    accuracy = simulated.estimate(rows, FAMILIES[family].statistics(rows)["accuracy"])
    assert np.nanmean(earned) == pytest.approx(accuracy.value)
    assert np.any(list(error_cases(rows, family).values()), axis=0)[earned < 1].all()
