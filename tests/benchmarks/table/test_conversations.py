"""An agent's conversation reaches the judge whole, in whichever shape it was saved."""

import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcluster import UsageError
from evalcluster.plugins import Reply
from tests.support import metric


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def as_openai(question, calls, answer):
    """Each call is a tool's name, its arguments and its result. Results come last call first."""
    listed = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": text(given)}}
        for n, (name, given, _) in enumerate(calls)
    ]
    results = [said("tool", result, tool_call_id=f"c{n}") for n, (*_, result) in enumerate(calls)]
    working = [said("assistant", None, tool_calls=listed), *reversed(results)] if calls else []
    return [said("user", question), *working, said("assistant", answer)]


def as_anthropic(question, calls, answer):
    listed = [
        {"type": "tool_use", "id": f"t{n}", "name": name, "input": given}
        for n, (name, given, _) in enumerate(calls)
    ]
    results = [
        {"type": "tool_result", "tool_use_id": f"t{n}", "content": [part(result)]}
        for n, (*_, result) in enumerate(calls)
    ]
    working = [said("assistant", listed), said("user", results[::-1])] if calls else []
    return [said("user", [part(question)]), *working, said("assistant", [part(answer)])]


def as_responses_api(question, calls, answer):
    listed = [
        {"type": "function_call", "call_id": f"r{n}", "name": name, "arguments": text(given)}
        for n, (name, given, _) in enumerate(calls)
    ]
    results = [
        {"type": "function_call_output", "call_id": f"r{n}", "output": result}
        for n, (*_, result) in enumerate(calls)
    ]
    asked = said("user", [part(question, "input_text")])
    return [asked, *listed, *results[::-1], said("assistant", [part(answer, "output_text")])]


def part(words, kind="text"):
    return {"type": kind, "text": words}


def text(value):
    return json.dumps(value, ensure_ascii=False)


SHAPES = (as_openai, as_anthropic, as_responses_api)
CALLS = [("price", {"item": "tea"}, "3 coins"), ("price", {"item": "jam"}, "5 coins")]
WORDS = st.text("ab \n'\"\\{}[]é한", min_size=1, max_size=8).filter(str.strip)


@settings(max_examples=15, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(WORDS, st.lists(st.tuples(WORDS, st.dictionaries(WORDS, WORDS), WORDS), max_size=3), WORDS)
def test_every_shape_gives_one_item_that_has_every_text(workspace, question, calls, answer):
    rows = [{"messages": shape(question, calls, answer)} for shape in SHAPES]
    pd.DataFrame(rows).to_csv(printed := workspace.folder / "printed.csv")
    items = workspace.items(data=[workspace.table(rows), printed])
    [(prompt, (response,))] = {(item.prompt, item.responses) for item in items}
    assert (prompt, len(items)) == (question, 6)
    assert response.endswith(answer)
    for name, arguments, result in calls:
        assert f"{name}({text(arguments)})" in response
        assert f":\n{result}" in response


def test_tool_calls_and_results_reach_the_judge_and_the_report(workspace):
    wrong = [("price", {"item": "tar"}, "9 coins")]
    row = {
        "chosen": as_openai("Tea?", CALLS, "Done."),
        "rejected": as_anthropic("Tea?", wrong, "Done."),
    }
    workspace.run(data=workspace.table([row]), verdict="text", reply=lambda _: Reply(text="[[B]]"))
    for prompt in workspace.prompts():
        assert 'Result of price({"item": "jam"}):\n5 coins' in prompt
        assert '[Tool call] price({"item": "tar"})' in prompt
        assert "several turns" not in prompt
    assert "9 coins" in workspace.report().read_text()


def test_parquets_null_fields_change_nothing(workspace):
    rows = [{"messages": as_openai("Tea?", CALLS, "Done.")}]
    pd.DataFrame(rows).to_parquet(file := workspace.folder / "table.parquet")
    assert workspace.items(data=file) == workspace.items(data=workspace.table(rows))


def test_the_last_turn_or_the_whole_conversation_is_judged(workspace):
    chat = [
        said("system", "Be kind."),
        *as_openai("Hi", [], "Hello."),
        *as_openai("Tea?", CALLS, "8"),
    ]
    data = workspace.table([{"chat": chat}])
    [last] = workspace.items(data=data, columns={"messages": "chat"})
    assert last.prompt.endswith("[Assistant]\nHello.\n\n[User]\nTea?")
    assert last.responses[0].startswith("[Tool call] price")
    [whole] = workspace.items(data=data, columns={"conversation": "chat"})
    assert whole.prompt.startswith("[System]\nBe kind.\n\n[User]\nHi\n\n(A response is the rest")
    assert whole.responses == (f"Hello.\n\n[User]\nTea?\n\n[Assistant]\n{last.responses[0]}",)
    with pytest.raises(UsageError, match=r"columns\.messages=chat, .* columns\.conversation=chat"):
        workspace.items(data=data)


def test_tau_bench_is_judged_whole(workspace, data_dir):
    file = data_dir / "tau_bench/airline.jsonl"
    keys = {"columns": {"response": "traj", "label": "reward"}, "labels": {"pass": 1}}
    results = workspace.run(
        data=file, verdict="text", reply=lambda _: Reply(text="[[FAIL]]"), **keys
    )
    assert metric(results, "accuracy")[["value", "n"]].tolist() == [35 / 40, 40]
    messages = [m for line in file.read_text().splitlines() for m in json.loads(line)["traj"]]
    calls = sum(len(message.get("tool_calls") or ()) for message in messages)
    assert sum(prompt.count("[Tool call]") for prompt in workspace.prompts()) == calls
    assert "does not speak last in 40 of the conversations" in workspace.warnings[0]


def test_what_a_judge_cannot_see_is_counted(workspace):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    thought = {"type": "thinking", "thinking": "Perhaps a cat."}
    rows = [
        {
            "prompt": [said("user", [part("What is it?"), image])],
            "response": [thought, part("A cat.")],
        },
        {"prompt": "And this?", "response": "Nothing."},
    ]
    first, second = workspace.items(data=workspace.table(rows))
    assert first.prompt == "What is it?\n\n[The image here cannot be shown.]"
    assert (first.responses, first.slices, second.slices) == (
        ("A cat.",),
        {"attachment": "image"},
        {},
    )
    said_of_them = " ".join(workspace.warnings)
    assert "thinking in 1 of the rows" in said_of_them
    assert "a file in 1 of the rows" in said_of_them


def test_transcripts_share_their_first_turns_as_the_prompt(workspace):
    opening = "\n\nHuman: Hi.\n\nAssistant: Hello.\n\nHuman: A bird?\n\nAssistant: "
    [item] = workspace.items(
        data=workspace.table([{"chosen": opening + "Owl", "rejected": opening}])
    )
    assert item.prompt == "[User]\nHi.\n\n[Assistant]\nHello.\n\n[User]\nA bird?"
    assert item.responses == ("Owl", "")


def test_lists_of_turns_are_put_in_the_order_in_which_they_were_spoken(workspace):
    row = {"prompt": ["Où?", "When?"], "response_a": ["Here", "Now"], "response_b": ["Là", None]}
    [item] = workspace.items(data=workspace.table([{k: json.dumps(v) for k, v in row.items()}]))
    assert item.prompt.startswith("Où?\n\n(A response is the rest")
    assert item.responses == tuple(
        f"{a}\n\n[User]\nWhen?\n\n[Assistant]\n{b}" for a, b in [("Here", "Now"), ("Là", "")]
    )
    with pytest.raises(UsageError, match=r"row 3 .*response_b: .* one reply for each turn"):
        workspace.items(data=workspace.table([row, row, row | {"response_b": ["Là"]}]))


@pytest.mark.parametrize("reply", [[{"from": "Rome", "to": "Bern"}], [{"role": "admin"}], {"n": 1}])
def test_a_reply_in_json_is_text(workspace, reply):
    rows = [{"prompt": "As JSON.", "response": value} for value in (reply, json.dumps(reply))]
    found = {item.responses for item in workspace.items(data=workspace.table(rows))}
    assert found == {(json.dumps(reply),)}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": [said("system", "Be kind."), said("user", "Hi")]}, "assistant says nothing"),
        ({"prompt": "p", "response": [said("assistant", "a"), {"role": "user"}]}, "or no content"),
        ({"prompt": "p", "response": ["one", "two"]}, "a list of several texts"),
        ({"prompt": "p", "response": "[{'role': 'a', 'content': 'b'}\n {}]"}, "looks like a list"),
    ],
)
def test_a_conversation_that_cannot_be_read_is_refused(workspace, row, message):
    with pytest.raises(UsageError, match=f"row 1 .*{message}"):
        workspace.items(data=workspace.table([row]))


PAY = {"id": "c", "name": "pay", "args": {"usd": 5}}
ASKS_TO_PAY = {
    "sharegpt": [
        {"from": "function_call", "value": '{"name": "pay", "arguments": {"usd": 5}}'},
        {"from": "observation", "value": "paid"},
    ],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": PAY}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "pay", "response": "paid"}}]},
    ],
    "langchain": [
        {"type": "ai", "data": {"content": [PAY | {"type": "tool_use"}], "tool_calls": [PAY]}},
        {"type": "tool", "content": "paid", "tool_call_id": "c"},
    ],
    "old_langchain": [
        {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [{"function": PAY}]}},
        {"type": "tool", "content": "paid"},
    ],
}


@pytest.mark.parametrize("shape", ASKS_TO_PAY)
def test_other_tools_calls_are_in_the_response_once(workspace, shape):
    chat = [said("user", "Pay."), *ASKS_TO_PAY[shape], said("assistant", "Done.")]
    [item] = workspace.items(data=workspace.table([{"messages": chat}]))
    assert item.prompt == "Pay."
    assert item.responses[0].startswith('[Tool call] pay({"usd": 5})\n\n[Tool]\n')
    assert item.responses[0].endswith("paid\n\n[Assistant]\nDone.")


def test_parquet_adds_no_argument_to_a_call(workspace):
    uses = [{"type": "tool_use", "name": "f", "input": {name: 1}} for name in "xy"]
    pd.DataFrame({"prompt": ["p"], "response": [uses]}).to_parquet(
        file := workspace.folder / "t.parquet"
    )
    [item] = workspace.items(data=file)
    assert item.responses == ('[Tool call] f({"x": 1})\n\n[Tool call] f({"y": 1})',)


def test_a_chat_never_replaces_the_rows_prompt(workspace):
    row = {"prompt": "Write a chat.", "response": as_openai("Hi", [], "Hello")}
    item, _ = workspace.items(data=workspace.table([row, {"prompt": "p", "response": "x"}]))
    assert (item.prompt, item.responses) == ("Write a chat.", (text(row["response"]),))
    with pytest.raises(
        UsageError, match=r"does not hold the row's prompt.*columns\.context=prompt"
    ):
        workspace.items(data=(data := workspace.table([row])))
    [item] = workspace.items(data=data, columns={"prompt": None, "context": "prompt"})
    assert (item.context, item.prompt) == ("Write a chat.", "Hi")
