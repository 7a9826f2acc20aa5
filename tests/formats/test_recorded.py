"""These tests compare our parsers with the verdicts that publishers recorded for real replies."""

import csv
import json
from collections import Counter

from tests.support import blank_ballot, read_lines

SLOTS = {"1": "A", "2": "B", "model_1": "A", "model_2": "B", "tie": "tie"}
SWAP = {"A": "B", "B": "A"}


def as_shown(winner, swapped):
    verdict = SLOTS.get(winner)
    return SWAP.get(verdict, verdict) if swapped else verdict


def llmbar(data):
    for file in sorted(data.glob("llmbar/**/result.json")):
        where = "/".join(file.parts[i] for i in (-5, -3, -2))
        for n, row in enumerate(json.loads(file.read_text())):
            result = row["results"][-1]
            for swapped in (False, True):
                if "completion" in (game := result[f"swap = {swapped}"]):
                    verdict = as_shown(game["winner"], swapped)
                    yield f"{where}/{n}", "llmbar", "compare", game["completion"][0], verdict
            for text, _ in (result[key] for key in ("score_1", "score_2") if key in result):
                yield f"{where}/{n}", "llmbar", "rate", text, float(text) if text else None


def mt_bench(data):
    [japanese] = data.glob("ja_vicuna_qa/model_judgment/pairwise/gpt-4/*.jsonl")
    for file in (data / "mt_bench/model_judgment/gpt-4_pair.jsonl", japanese):
        for n, row in enumerate(read_lines(file)):
            for game in (1, 2):
                verdict = as_shown(row[f"g{game}_winner"], swapped=game == 2)
                yield f"{file.stem}/{n}", "mt_bench", "compare", row[f"g{game}_judgment"], verdict
    korean = "multilingual/komt_bench/gpt4_single_judgments_ko.jsonl"
    for file in (data / "mt_bench/model_judgment/gpt-4_single.jsonl", data / korean):
        for n, row in enumerate(read_lines(file)):
            score = None if row["score"] == -1 else row["score"]
            yield f"{file.stem}/{n}", "mt_bench", "rate", row["judgment"], score


def arena_hard(data):
    [file] = data.glob("arena_hard/model_judgment/*/*.jsonl")
    for n, row in enumerate(read_lines(file)):
        for game in row["games"]:
            yield f"arena/{n}", "arena_hard", "compare", game["judgment"], game["score"][0]


def vicuna(data):
    for file in sorted(data.glob("vicuna_bench/review/*/*.jsonl")):
        for row in read_lines(file):
            first, second = row["score"]
            verdict = "tie" if first == second else "AB"[first < second]
            yield f"{file.stem}/{row['question_id']}", "judgelm", "compare", row["text"], verdict


def kudge(data):
    for file in sorted(data.glob("kudge/judge_outputs/*.csv")):
        with file.open(newline="", encoding="utf-8-sig") as lines:
            for n, row in enumerate(csv.DictReader(lines)):
                name, text, decision = f"{file.stem}/{n}", row["output"], row["decision"] or None
                if "pairwise" in file.name:
                    yield name, "brackets", "compare", text, decision
                else:
                    yield name, "prometheus", "rate", text, decision and float(decision)


FIRST_MATCH = "The judge changes its mind. They test for (a) first."
IN_WORDS = "The rating is a sentence, with no brackets."
#: Each as what was recorded, what we read, and why.
EXPLAINED = {
    "GPTInst/Falcon/CoT/26": ("A", "B", FIRST_MATCH),
    "Natural/Falcon/CoT/7": ("A", "B", FIRST_MATCH),
    "Natural/Falcon/CoT/74": ("A", "B", FIRST_MATCH),
    "Neighbor/Falcon/CoT/23": ("A", "B", "They take 'Output (a) is better if' for its verdict."),
    "gpt-4_single/73": (9, None, "It goes on to rate an imagined better answer."),
    "gpt-4_single/76": (9, None, "It goes on to rate an imagined better answer."),
    "gpt-4_single/97": (0, None, "They take `array[0]` in its code for a rating."),
    "gpt-4_single/134": (0, None, "They take `array[0]` in its code for a rating."),
    "gpt-4_single/50": (5, None, "The rating is in single brackets, as indices are."),
    "gpt-4_single/98": (None, 5, "The whole reply is a number."),
    "gpt-4_single/111": (None, 10, "The whole reply is a number."),
    "gpt-4_single/44": (None, 10, "The first line is a number."),
    "gpt-4_single/19": (None, 8, IN_WORDS),
    "gpt-4_single/30": (None, 10, IN_WORDS),
    "gpt-4_single/31": (None, 1, IN_WORDS),
    "gpt-4_single/118": (None, 10, IN_WORDS),
    "review_alpaca-13b_vicuna-13b/70": ("B", None, "The scores are only in its prose."),
}


def test_the_parsers_read_what_was_recorded_but_for_seventeen_replies(data_dir):
    counts, found = Counter(), {}
    for source in (llmbar, mt_bench, arena_hard, vicuna, kudge):
        for name, format, task, text, recorded in source(data_dir):
            counts[source] += 1
            verdict, _ = blank_ballot(format, task).read(text) or (None, None)
            if verdict != recorded:
                assert name not in found
                found[name] = (recorded, verdict)
    assert list(counts.values()) == [7104, 582, 28, 160, 152]
    assert found == {name: entry[:2] for name, entry in EXPLAINED.items()}
