"""This script kills a writer at random moments, and checks that its store loses no call.

The writer commits and merges without a pause, so that the kills land inside those steps. Unlike
perf.kills, it starts no cluster, so it can make hundreds of kills in minutes.
"""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

import pyarrow as pa

from evalcluster.calls import Generate, Message, Reply
from evalcluster.config.model import ModelSettings
from evalcluster.execution import writer
from evalcluster.execution.worker import CALLS_BY_CELL
from evalcluster.paths import output_path
from evalcluster.store import locks
from evalcluster.store.files import read_table
from evalcluster.store.parts import CallParts
from evalcluster.store.schemas import call_row
from evalcluster.store.store import Store
from tests.s3 import S3Server

MODEL = ModelSettings(name="m", path="m")
MOST_SECONDS_OF_DELAY, PARTS_TO_MERGE = 0.2, 3


def write(location: str, variables: dict[str, str], first: int, committed: Connection) -> None:
    """Commit one numbered call after another, and report each once its commit has returned."""
    os.environ.update(variables)
    writer.COMMIT_SECONDS, writer._PARTS_TO_MERGE, locks.LEASE_SECONDS = 0, PARTS_TO_MERGE, 1
    store = Store(output_path(location))
    with store.locked(), writer.CallWriter(store.call_store(True), MODEL, 60, print) as calls:
        for n in count(first):
            row = call_row(str(n), Generate((Message("user", "ask"),), 1), Reply(text=str(n)))
            calls.add(pa.Table.from_pylist([row | {"cell": "cell"}], CALLS_BY_CELL))
            calls.commit_if_due()
            committed.send(n)


def kill_writers(location: str, variables: dict[str, str], kills: int, seed: int) -> None:
    chance, context = random.Random(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["evalcluster.execution.worker", "pandas", "tests.s3"])
    reported = set[str]()
    for kill in range(kills):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=write, args=(location, variables, kill * 10**6, theirs))
        process.start()
        theirs.close()
        reported.update(str(ours.recv()) for _ in range(PARTS_TO_MERGE))  # It has merged once.
        time.sleep(chance.uniform(0, MOST_SECONDS_OF_DELAY))
        assert process.is_alive()
        process.kill()
        process.join()
        with suppress(EOFError):
            while True:
                reported.add(str(ours.recv()))
    os.environ.update(variables)
    files = CallParts(output_path(location) / "store/calls" / MODEL.fingerprint).files()
    stored = Counter(key for file in files for key in read_table(file)["key"].to_pylist())
    lost, doubled = reported - stored.keys(), stored.total() - len(stored)
    print(
        f"{location}: after {kills} kills, {len(lost)} of {len(reported):,} committed calls are "
        f"lost, and {doubled} are stored twice."
    )
    if lost or doubled:
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="for each kind of store")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kill_writers(f"{scratch}/out", {}, given.kills, given.seed)
        with S3Server(Path(scratch)) as s3:
            kill_writers(s3.new_folder(), s3.variables, given.kills, given.seed)


if __name__ == "__main__":
    main()
