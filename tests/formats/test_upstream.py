"""These tests read templates from files that have the authors' layouts, but our own words."""

import json

import pytest

from evalcluster import UsageError
from evalcluster.plan.notes import notes
from evalcluster.plugins import Reply, Status
from tests.support import graded, pairs

NEVER_RUN = "raise SystemExit\n"


def conversation(name, more="", appendix="### Response:"):
    return (
        f"{name} = Conversation(system='Sys.', prompt='Score them.', sep_style=Style.SINGLE, "
        f"prompt_template='{{question}} {more}{{answer_1}} {{answer_2}} {{prompt}} ', "
        f"appendix='{appendix}')\n"
    )


def mt_row(name, template):
    return json.dumps({"name": name, "system_prompt": "Sys.", "prompt_template": template}) + "\n"


def chat_ml(user):
    return f"<|im_start|>system\nSys.\n<|im_end|>\n<|im_start|>user\n{user}\n<|im_end|>"


LLMBAR = "LLMEvaluator/evaluators/prompts"
FILES = {
    "judgelm/llm_judge/common.py": NEVER_RUN
    + conversation("conv_judge_pair")
    + conversation("conv_judge_pair_w_reference", "{reference} ")
    + conversation("conv_judge_single_w_reference", "{reference} ", "### Response:10"),
    "pandalm/utils/pandalm_inference.py": NEVER_RUN
    + """
def build(instruction, input, resp1, resp2):
    rsp = f"{resp1} {resp2}"
    if input:
        input_sequence = f"With: {instruction} {input} {rsp}\\n"
    else:
        input_sequence = f"Without: {instruction} {rsp}\\n"
""",
    "codes/constants_prompt.py": NEVER_RUN
    + "single = 'One: {prompt} {response}'\n"
    + "pairwise_tie = 'Two: {prompt} {response} {response_another}'\n",
    "libs/prometheus-eval/prometheus_eval/prompts.py": NEVER_RUN
    + """
ABS_SYSTEM_PROMPT = "Abs."
REL_SYSTEM_PROMPT = "Rel."
ABSOLUTE_PROMPT = "{instruction} {response} {reference_answer} {rubric}"
ABSOLUTE_PROMPT_WO_REF = "{instruction} {response} {rubric}"
RELATIVE_PROMPT = "{instruction} {response_A} {response_B} {reference_answer} {rubric}"
RELATIVE_PROMPT_WO_REF = "{instruction} {response_A} {response_B} {rubric}"
""",
    "evaluation/run.py": NEVER_RUN
    + 'input_text = "\\n[orig_instruction] [orig_response] [orig_reference_answer] [RESULT] '
    + '[[orig_criteria]]\\n1: [orig_score1_description]\\n5: [orig_score5_description] End\\n"',
    "evaluation/benchmark/run_absolute_scoring.py": 'conv.set_system_message("Sys.")\n',
    "fastchat/llm_judge/data/judge_prompts.jsonl": mt_row(
        "pair-v2", "{question} {answer_a} {answer_b}"
    )
    + mt_row("pair-math-v1", "{question} {ref_answer_1} {answer_a} {answer_b}")
    + mt_row("single-v1", "{question} {answer}")
    + mt_row("single-math-v1", "{question} {ref_answer_1} {answer}"),
    "config/judge_config.yaml": "system_prompt: Sys.\n"
    'prompt_template: ["{question_1} {answer_1} {answer_2}"]',
    f"{LLMBAR}/comparison/Vanilla.txt": chat_ml("Pick: {input} {output_1} {output_2}"),
    f"{LLMBAR}/comparison/CoT.txt": chat_ml("Explain: {input} {output_1} {output_2}"),
    f"{LLMBAR}/rating/Rating.txt": chat_ml("Rate: {input} {output}"),
}
PAIR = {"benchmark": pairs(size=1, text=" {response_b}")}
SHOWN = "Task <0> {response_b} good poor and long"
RATED = {"benchmark": graded(size=1, reference="Ref", rubric="Rub"), "mode": "pointwise"}


@pytest.fixture
def clone(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clone" / name).write_text(text)
    return str(tmp_path / "clone")


def first_ballot(sweep):
    [cell] = sweep.cells
    item = min(sweep.items(cell), key=lambda item: item.id)
    return cell, cell.prompt_builder.ballot(item, *item.responses)


@pytest.mark.parametrize(
    ("format", "keys", "turns"),
    [
        ("judgelm", PAIR, [f"raw: Sys.\n{SHOWN} Score them. ### Response:"]),
        ("judgelm", RATED, ["raw: Sys.\nTask <0>\n\nRubric:\nRub Ref Ref worth 1 stars"]),
        ("pandalm", PAIR, [f"raw: Without: {SHOWN}\n"]),
        ("autoj", PAIR, [f"raw: [INST] Two: {SHOWN} [/INST]"]),
        ("autoj", RATED, ["raw: [INST] One: Task <0>\n\nReference answer:\nRef\n\nRubric:\nRub w"]),
        ("prometheus", RATED, ["system: Abs.", "user: Task <0> worth 1 stars Ref Rub"]),
        ("prometheus", PAIR, ["system: Rel.", f"user: {SHOWN} [How well"]),
        (
            "prometheus_1",
            RATED,
            ["raw: [INST] <<SYS>>\nSys.\n<</SYS>>\n\nTask <0> worth 1 stars Ref [RESULT] Rub End"],
        ),
        ("mt_bench", PAIR, ["system: Sys.", f"user: {SHOWN}"]),
        ("arena_hard", PAIR, ["system: Sys.", f"user: {SHOWN}"]),
        ("llmbar", PAIR, ["system: Sys.", f"user: Pick: {SHOWN}"]),
        ("llmbar", PAIR | {"strategy": "reason"}, ["system: Sys.", f"user: Explain: {SHOWN}"]),
    ],
)
def test_the_authors_wording_is_read_as_data_and_filled_once(workspace, clone, format, keys, turns):
    cell, ballot = first_ballot(
        workspace.sweep(format={"_target_": format, "source": clone}, **keys)
    )
    sent = [f"{role}: {text}" for role, text in ballot.messages]
    assert [text[: len(start)] for text, start in zip(sent, turns, strict=True)] == turns
    assert "paraphrased" not in str(cell.key.variant)


@pytest.mark.parametrize(
    ("format", "keys"),
    [
        ("pandalm", RATED),
        ("prometheus_1", PAIR),
        ("autoj", RATED | {"mode.pointwise.ask_for": "pass_fail"}),
        ("prometheus_1", {"benchmark": graded()}),
        ("judgelm", PAIR | {"strategy": "reason"}),
    ],
)
def test_a_prompt_that_the_authors_do_not_have_is_marked(workspace, clone, format, keys):
    cell, _ = first_ballot(workspace.sweep(format={"_target_": format, "source": clone}, **keys))
    assert str(cell.key.variant).endswith("wording=paraphrased")


@pytest.fixture
def offline(monkeypatch):
    def fail(url):
        raise ConnectionError(url)

    monkeypatch.setattr("evalcluster.formats.registry.download_file", fail)


def test_without_the_authors_wording_every_result_says_so(workspace, offline):
    cut_off = Reply(status=Status.CUT_OFF, text=" 9 2\nAssistant 1 gave a")
    results = workspace.run({"one": {}, "two": {}}, format="judgelm", reply=lambda request: cut_off)
    assert set(results.metrics.variant) == set(results.judgments.variant) == {"wording=paraphrased"}
    [warning] = workspace.warnings
    assert "raw.githubusercontent.com/baaivision/JudgeLM/35f6f17d" in warning
    # The judge's verdict is on its first line, so the reply need not finish.
    assert set(results.judgments.status) == {"ok"}
    assert {request.max_tokens for _, request in workspace.asked} == {16}


def test_a_first_line_that_is_itself_cut_off_is_no_verdict(workspace, offline):
    results = workspace.run(
        format="judgelm", reply=lambda _: Reply(status=Status.CUT_OFF, text=" 9 1")
    )
    assert set(results.judgments.status) == {"cut_off"}


def test_a_users_file_is_a_tuned_judges_wording(workspace, offline):
    own = workspace.file("own.txt", "Mine: {prompt} {response_a} {response_b}")
    judge = {"format": "autoj", "template": own, "native_scheme": "both"}
    other = workspace.file("other.txt", "{response_a} {response_b}")
    cell, ballot = first_ballot(workspace.sweep({"judge": judge}, template=other, **PAIR))
    assert (str(cell.key.variant), ballot.prompt, ballot.raw) == (
        "",
        f"[INST] Mine: {SHOWN} [/INST]",
        True,
    )
    assert workspace.warnings == []


def test_a_format_that_always_reasons_has_no_second_cell_for_it(workspace, clone):
    sweep = workspace.sweep(format={"_target_": "autoj", "source": clone}, strategy="direct,reason")
    assert [str(cell.key.variant) for cell in sweep.cells] == [""]
    assert ["always asks for reasons" in note for note in notes(sweep)] == [True]


def test_a_copy_that_is_not_as_we_know_it_is_refused(workspace, clone, tmp_path):
    (tmp_path / "clone/codes/constants_prompt.py").write_text("single = pairwise_tie = '{query}'")
    with pytest.raises(UsageError, match=r"nothing is assigned to pairwise_tie.*GAIR-NLP/auto-j"):
        workspace.sweep(format={"_target_": "autoj", "source": clone})
