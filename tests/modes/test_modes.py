import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcluster.benchmarks.drop import Drop
from evalcluster.benchmarks.squad import Squad
from evalcluster.calls import Choose, Generate, Reply, Status
from evalcluster.config.model import ModelSettings
from evalcluster.formats.answers import find_answer
from evalcluster.formats.base import Format
from evalcluster.formats.prompt_builder import PromptBuilder
from evalcluster.items import Item, kind_of
from evalcluster.judges.client import GenerativeModelClient
from evalcluster.judges.prompted import PromptedJudge
from evalcluster.modes import Pairwise, SelfEval
from evalcluster.modes.answering import AnswerGenerator
from evalcluster.modes.base import JudgingSetup
from evalcluster.modes.oracles import ExactMatchOracle, F1Oracle, ModelOracle
from evalcluster.task import TaskSpec

PAIR = Item(id="p", prompt="Say hello.", responses=("Hello.", "Goodbye."), label="A")
SQUAD, DROP = Squad(source={}, files=()), Drop(source={}, files=())
ACCEPT = Reply(probabilities=(0.6, 0.2))
HALF_F1 = F1Oracle(0.5)


def judge(mode, item, *replies, benchmark=SQUAD, oracle=HALF_F1, **settings):
    """The judgments, given these replies in turn, and the requests that were made."""
    waiting, asked = list(replies), []

    async def ask(model, *requests):
        asked.extend(requests)
        return [waiting.pop(0) for _ in requests]

    model = ModelSettings(name="m", path="m", **settings)
    question = mode.questions(kind_of([item]))[0]
    task = TaskSpec(question=question, ties=benchmark.ties, unanswerable=benchmark.unanswerable)
    builder = PromptBuilder(format=Format(), task=task)
    setup = JudgingSetup(
        judge=PromptedJudge(model=model, task=task, prompt_builder=builder, seed=0),
        answers=AnswerGenerator(benchmark=benchmark, authors=(model,), seed=0, oracle=oracle),
    )
    return asyncio.run(mode.judge(item, setup, ask)), asked


def read(text, status=Status.OK):
    [judgment], _ = judge(
        Pairwise(both_orders=False), PAIR, Reply(status=status, text=text), verdict="text"
    )
    return judgment


def answer(text, *references, status=Status.OK, **options):
    item = Item(id="q", prompt="How many?", context="Ten.", references=references)
    [judgment], _ = judge(SelfEval(), item, Reply(status=status, text=text), ACCEPT, **options)
    return judgment


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("At first [[A]] looked right. Verdict: [[B]]", "B"),
        ("<think>[[A]]</think>[[B]]", "B"),
        ("**[[ b ]]**", "B"),
        ("[[A]], since it returns [[1, 2]]", "A"),
        ("[[C]]", "tie"),
        ("B.", "B"),
        ("At first [[A]] looked right. Verdict: [[B]] if we weigh accuracy.", "B"),
        ("[[A]] seemed right. Final: [[**Response B**]]", "B"),
        ("[[A]] seemed right. Final: [[tie]]", "tie"),
        ("[THINK]maybe [[A]][/THINK]B", "B"),
        ("<|channel|>analysis<|message|>[[A]]<|end|><|channel|>final<|message|>B", "B"),
        ("<|channel|>analysis<|message|>[[A]]", None),
        ("[[A]] seemed right. Final: [[neither]]", None),
        ("I must reply **[[A]]** or `[[B]]`.", None),
        ("[[A]] and [[B]] are both bad", None),
        ("You said [[A]] if it is Response A, or [[B]] if it is Response B. So: [[A]]", "A"),
        ("An honest look gives the grade B.", None),
        ("A fine question.", None),
        ("Reply [[A]] if it is Response A, or [[B]] if it is Response B.", None),
        ("[[A]] or [[B]]", None),
        ("<think>[[A]]", None),
        ("<think>[[A]]</think>I cannot say.", None),
        ("", None),
        ("[[nan]]", None),
        ("[[11]]", None),
        ("[[Correct]]", None),
    ],
)
def test_a_verdict_is_read_from_text(text, verdict):
    judgment = read(text)
    assert (judgment.verdict, judgment.status) == (verdict, "ok" if verdict else "unparsed")
    assert judgment.reply == text


@pytest.mark.parametrize("text", ["<think>[[A]]", "At first [[A]] looked right, but"])
def test_a_cut_off_reply_has_no_verdict(text):
    judgment = read(text, Status.CUT_OFF)
    assert (judgment.verdict, judgment.status) == (None, "cut_off")


@given(st.lists(st.sampled_from(["[[", "]]", "A", " or ", "<think>", "\n", ":"]) | st.text()))
def test_no_text_makes_a_parser_raise(parts):
    text = "".join(parts)
    assert read(text).verdict in ("A", "B", "tie", None)
    assert read(f"{text}</think>\n[[B]]").verdict == "B"
    found = find_answer(text)
    assert found is None or all(span in text for span in found.text.split("; "))


def test_the_swapped_order_is_mapped_back():
    first = Reply(probabilities=(0.06, 0.02))
    (straight, swapped), asked = judge(Pairwise(), PAIR, first, first)
    assert "Response A:\nGoodbye." in asked[1].messages[0].content
    assert (straight.verdict, straight.p_a, straight.swapped) == ("A", pytest.approx(0.75), False)
    assert (swapped.verdict, swapped.p_a, swapped.swapped) == ("B", pytest.approx(0.25), True)
    assert swapped.label_mass == pytest.approx(0.08)


@pytest.mark.parametrize(
    ("probabilities", "verdict", "status"), [((0.3, 0.3), "tie", "ok"), ((0, 0), None, "unparsed")]
)
def test_equal_probabilities_favour_no_slot(probabilities, verdict, status):
    [judgment], _ = judge(Pairwise(both_orders=False), PAIR, Reply(probabilities=probabilities))
    assert (judgment.verdict, judgment.status) == (verdict, status)


def test_a_tie_is_on_offer_only_where_labels_have_ties():
    class WithTies(Squad):
        ties = True

    reply = Reply(probabilities=(0.1, 0.2, 0.7))
    options = {"benchmark": WithTies(source={}, files=())}
    [judgment], [request] = judge(Pairwise(both_orders=False), PAIR, reply, **options)
    assert (request.labels, judgment.verdict) == (("A", "B", "C"), "tie")
    assert judge(Pairwise(both_orders=False), PAIR, ACCEPT)[1][0].labels == ("A", "B")


def test_a_thinking_model_writes_and_its_probabilities_are_read_at_its_verdict():
    replies = Reply(text="<think>[[A]]?</think>So [[B]]."), Reply(probabilities=(0.2, 0.6))
    [judgment], (first, second) = judge(Pairwise(both_orders=False), PAIR, *replies, thinking=True)
    assert (type(first), first.max_tokens) == (Generate, 4096)
    assert (second.messages, second.lead) == (first.messages, "<think>[[A]]?</think>So [[")
    assert (judgment.verdict, judgment.p_b) == ("B", pytest.approx(0.75))


@pytest.mark.parametrize("text", ["{reference}", "${oc.env:HOME}", "{{ 7*7 }}", r"\1 %s {0}"])
def test_users_text_stays_literal(text):
    pair = Item(id="p", prompt=text, context=text, responses=(text, text))
    _, asked = judge(Pairwise(), pair, ACCEPT, ACCEPT)
    assert asked[0].messages[0].content.count(text) == 4


@pytest.mark.parametrize(
    ("reply", "references", "label"),
    [
        ("10\nThe passage says so in its second line.", ["10"], "pass"),
        ("**Answer:** 10.", ["10"], "pass"),
        ("The answer is:\n\n10", ["10"], "pass"),
        ("<think>9?</think>\n10", ["10"], "pass"),
        ("### Answer\n10", ["10"], "pass"),
        ("```text\n10\n```", ["10"], "pass"),
        ("Answering machine", ["answering machine"], "pass"),
        ("9\nNo, 10", ["10"], "fail"),
        ("Unanswerable.", [], "pass"),
        ("The question is unanswerable.", [], "pass"),
        ("Unanswerable.", ["10"], "fail"),
        ("10", [], "fail"),
    ],
)
def test_the_answer_is_found_and_then_scored(reply, references, label):
    judgment = answer(reply, *references, oracle=ExactMatchOracle())
    assert (judgment.label, judgment.verdict) == (label, "pass")


def test_drop_answers_keep_their_decimal_point_and_their_spans():
    def exact_match(reply, kind, *gold):
        item = Item(id="q", prompt="?", references=(gold,), slices={"answer_type": kind})
        return judge(SelfEval(), item, Reply(text=reply), ACCEPT, benchmark=DROP)[0][0].exact_match

    for reply in ("1234.5.", "1234.5%", "$1,234.5", "1234.5 percent"):
        assert exact_match(reply, "number", "1234.5") == 1
    assert exact_match("12,5", "number", "12.5") == 0
    assert exact_match("12.5%", "span", "12.5%") == 1
    for reply in ("Gull; Tern", "They are:\n- Gull\n- Tern\n\nBoth sailed."):
        assert exact_match(reply, "spans", "Tern", "Gull") == 1


def test_the_oracle_decides_what_is_right():
    labels = [
        answer("just ten ships", "ten", oracle=oracle).label
        for oracle in (F1Oracle(0.5), F1Oracle(0.51), ExactMatchOracle())
    ]
    assert labels == ["pass", "fail", "fail"]


def test_the_model_judges_its_own_answer_and_never_sees_the_gold():
    item = Item(id="q", prompt="How many?", context="Some.", references=("eleven",))
    _, (question, verdict) = judge(SelfEval(), item, Reply(text="seven\nor so"), ACCEPT)
    assert isinstance(verdict, Choose)
    assert "Proposed answer: seven\n" in verdict.messages[0].content
    assert "eleven" not in question.messages[0].content + verdict.messages[0].content


@pytest.mark.parametrize(
    ("text", "status", "recorded"),
    [("", Status.OK, "unparsed"), ("<think>10", Status.CUT_OFF, "cut_off")],
)
def test_no_answer_is_wrong_even_on_an_unanswerable_question(text, status, recorded):
    judgment = answer(text, status=status)
    assert (judgment.status, judgment.label, judgment.verdict) == (recorded, "fail", None)


def test_an_answer_is_marked_as_cut_off_only_if_its_own_line_was():
    assert answer("ten sh", "ten", status=Status.CUT_OFF).answer_cut_off
    assert not answer("ten\nbecause the", "ten", status=Status.CUT_OFF).answer_cut_off


def test_an_oracle_without_a_verdict_leaves_the_row_out():
    oracle = ModelOracle(
        GenerativeModelClient(ModelSettings(name="o", path="o", verdict="text"), seed=0), Format()
    )
    item = Item(id="q", prompt="How many?", references=("10",))
    [judgment], _ = judge(SelfEval(), item, Reply(text="10"), ACCEPT, Reply(), oracle=oracle)
    assert (judgment.status, judgment.label) == ("error", None)


@pytest.mark.parametrize(
    ("sets", "reason"),
    [
        (["aaa", "b"], "it needs pairs, or several responses to one prompt"),
        (["aaa", "bc"], None),
        (["a" * 40, range(33), "bc"], "a prompt has 33 candidates, and it compares at most 32"),
    ],
)
def test_pairwise_counts_the_different_responses_to_each_prompt(sets, reason):
    items = [
        Item(id=f"{prompt}.{n}", prompt=str(prompt), responses=(str(response),))
        for prompt, responses in enumerate(sets)
        for n, response in enumerate(responses)
    ]
    assert Pairwise().unsupported_reason(items, answers=0) == reason
