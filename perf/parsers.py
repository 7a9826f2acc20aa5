"""This script checks that the parsers take linear time, and fuzzes them for exceptions."""

import random
from timeit import repeat

from evalcluster.config.model import ModelSettings
from evalcluster.formats.ballot import Ballot, Case
from evalcluster.formats.registry import FORMATS, format_of
from evalcluster.formats.templates import PromptTemplate

PIECES = [
    *("[", "[[", "[[A", "[[A]], ", "[[A]] ", "1", "1 ", "1.", " ", "\n", "*", '"', "a", "<think>"),
    *("[RESULT]", "[RESULT] ", "final decision is ", "Output (a) ", "Assistant 1: ", '"score": '),
    *("{", '{"', '{"score": [', '{"score": "', '{"score": 1}', '"score": 1, ', "{'", "{'score': "),
    *("{'score': 1}", "'", "}", "]]", ",", "\\", "```", "\u201c", "\u3010", "\uff17", "</think>"),
    *("Score: ", "Score: 1\n", "Verdict: PASS. ", "<score>", "I give it ", "1\n", "Yes, ", "/10"),
    *("[[1]] is a ", "[[1]] = ", '"[[1]]" ', "says:\n", " out of ", "yes if ", "from 1 to ", "?"),
    *(
        "not a [[A]] ",
        "if [[1]] ",
        "[[1]]/",
        "[[1]] wait ",
        "cannot ",
        "Yes\nit is wrong ",
        "FAIL ",
    ),
]
SHORT, LONG = 20_000, 200_000
FUZZED = 50_000


def ballots_of(name: str) -> list[Ballot]:
    format = format_of(ModelSettings(name=name, path="", format=name))
    pair, one = Case(prompt="", responses=("", "")), Case(prompt="", responses=("",))
    own_check = [format.check(one)] if name in ("brackets", "json") else []
    return [format.compare(pair), format.rate(one), *own_check]


def seconds(ballot: Ballot, piece: str, length: int, tries: int = 1) -> float:
    text = piece * (length // len(piece)) + "?"
    return min(repeat(lambda: ballot.read(text), number=1, repeat=tries))


def fuzz() -> None:
    """Read random texts, and fail at any exception, or at a verdict that its ballot forbids."""
    draw, read = random.Random(0), 0
    ballots = [ballot for name in FORMATS for ballot in ballots_of(name)]
    format = format_of(ModelSettings(name="", path=""))
    for _ in range(FUZZED):
        pieces = [*draw.sample(PIECES, 6), chr(draw.randrange(0x110000)), chr(draw.randrange(128))]
        text = "".join(draw.choices(pieces, k=draw.randrange(12)))
        PromptTemplate("", "{response}" + text.replace("{", "")).task(format)
        for ballot in ballots:
            if parsed := ballot.read(text):
                (verdict, position), scale, read = parsed, ballot.scale, read + 1
                allowed = (*ballot.labels.values(), "tie")
                assert scale[0] <= float(verdict) <= scale[1] if scale else verdict in allowed, text
                assert position is None or text.startswith(tuple(ballot.labels), position), text
    print(f"{len(ballots)} ballots read {FUZZED:,} random texts each, and gave {read:,} verdicts.")


def main() -> None:
    print(f"format      slowest on {LONG:,} characters   against {SHORT:,}")
    for name in FORMATS:
        trials = [(ballot, piece) for ballot in ballots_of(name) for piece in PIECES]
        slowest = max(trials, key=lambda trial: seconds(*trial, LONG))
        long, short = (seconds(*slowest, length, tries=3) for length in (LONG, SHORT))
        print(f"{name:<14}{1000 * long:>8.0f} ms{long / short:>28.1f}x  {slowest[1]!r}")
    fuzz()


if __name__ == "__main__":
    main()
