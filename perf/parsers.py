"""This script checks that the parsers take linear time, on the texts that suit them worst."""

from itertools import product
from timeit import repeat

from evalcluster.config.model import ModelSettings
from evalcluster.formats.ballot import Ballot, Case
from evalcluster.formats.registry import FORMATS, format_of

PIECES = [
    *("[", "[[", "[[A", "[[A]], ", "[[A]] ", "1", "1 ", "1.", " ", "\n", "*", '"', "a", "<think>"),
    *("[RESULT]", "[RESULT] ", "final decision is ", "Output (a) ", "Assistant 1: ", '"score": '),
    *("{", '{"', '{"score": [', '{"score": "', '{"score": 1}', '"score": 1, '),
]
SHORT, LONG = 50_000, 500_000


def seconds(ballot: Ballot, piece: str, length: int) -> float:
    text = piece * (length // len(piece)) + "?"
    return min(repeat(lambda: ballot.read(text), number=1, repeat=3))


def main() -> None:
    print(f"format      slowest on {LONG:,} characters   against {SHORT:,}")
    for name in FORMATS:
        format = format_of(ModelSettings(name=name, path="", format=name))
        pair, one = Case(prompt="", responses=("", "")), Case(prompt="", responses=("",))
        trials = product([format.compare(pair), format.rate(one)], PIECES)
        times = [(seconds(*trial, LONG), seconds(*trial, SHORT)) for trial in trials]
        long, short = max(times)
        print(f"{name:<14}{1000 * long:>8.0f} ms{long / short:>28.1f}x")


if __name__ == "__main__":
    main()
