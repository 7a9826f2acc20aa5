"""This script kills actors, nodes and drivers at random, and checks that no call is lost.

The moments are seeded. The cluster is made of network namespaces, so the script needs root.
"""

import argparse
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from pandas.testing import assert_frame_equal

import evalcluster
from tests.hosts import ADDRESS, Hosts
from tests.support import Lab, pairs, start_cli

# Most kills wait for calls to be flowing again. The rest land in the previous kill's recovery.
SHARE_IN_RECOVERY, MOST_SECONDS_OF_DELAY = 0.4, 8
PAIRS_FOR_EACH_KILL = 150


class SweepUnderKills:
    """This class runs one sweep on the tests' cluster, and replaces each part that it kills."""

    def __init__(self, lab: Lab, hosts: Hosts, size: int) -> None:
        self.lab, self.hosts, self.size = lab, hosts, size
        self.driver = self.start()

    def start(self, replicas: int = 2) -> subprocess.Popen[str]:
        arguments = self.lab.arguments(
            {"judge": {"replicas": replicas, "batch_size": 4}},
            benchmark=pairs(size=self.size),
            cluster={"address": ADDRESS},
        )
        head = self.hosts.head
        return start_cli(*arguments, cwd=self.lab.folder, prefix=head.prefix, env=head.env)

    def kill(self, victim: str, chance: random.Random) -> None:
        worker = chance.choice(self.hosts.workers)
        if victim == "node":
            self.hosts.lose(worker)
            self.hosts.add_worker()
        elif victim == "driver":
            self.kill_driver()
            self.driver = self.start(replicas=chance.choice([1, 2]))
        else:
            with suppress(psutil.NoSuchProcess):
                chance.choice(self.wait_for(self.actors)).kill()

    def wait_for(self, look: Callable[[], Any]) -> Any:
        while not (found := look()):
            self.check_running()
            time.sleep(1)
        return found

    def kill_driver(self) -> None:
        for process in self.hosts.head.processes("-m evalcluster"):
            process.kill()
        self.driver.communicate()

    def actors(self) -> list:
        return [p for host in self.hosts.workers for p in host.processes("MapBatches(judge)")]

    def check_running(self) -> None:
        assert self.driver.poll() is None, f"The sweep ended: {self.driver.communicate()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chance, size = random.Random(given.seed), given.kills * PAIRS_FOR_EACH_KILL
    victims = chance.choices(["actor", "node", "driver"], k=given.kills)
    with tempfile.TemporaryDirectory() as scratch, Hosts() as hosts:
        lab = Lab(Path(scratch), f"sqlite:///{scratch}/mlflow.db")
        lab.plant(seconds=2)
        hosts.add_worker()
        hosts.add_worker()
        trial, saved = SweepUnderKills(lab, hosts, size), set()
        for number, victim in enumerate(victims, 1):
            if chance.random() > SHARE_IN_RECOVERY:
                trial.wait_for(lambda before=saved: len(lab.committed()) > len(before))
            time.sleep(chance.uniform(0, MOST_SECONDS_OF_DELAY))
            trial.check_running()
            trial.kill(victim, chance)
            before, saved = saved, {call["key"] for call in lab.committed()}
            assert before <= saved
            print(f"{number:3} {victim:6} {len(saved):,} of {2 * size:,} calls stored", flush=True)

        trial.kill_driver()
        lab.plant()
        last = trial.start()
        output = last.communicate()
        assert last.returncode == 0, output
        stored, results = (
            Counter(c["key"] for c in lab.committed()),
            evalcluster.load(lab.output_dir),
        )
        assert len(stored) == stored.total() == 2 * size

        lab.output_dir = lab.folder / "undisturbed"
        trial.start().communicate()
        undisturbed = evalcluster.load(lab.output_dir)
        assert_frame_equal(results.judgments, undisturbed.judgments, check_exact=True)
        assert_frame_equal(results.metrics, undisturbed.metrics, check_exact=True)
    print(f"Killed: {dict(Counter(victims))}. Each call is stored once, and the results are equal.")


if __name__ == "__main__":
    main()
