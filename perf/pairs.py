"""This script times evalcluster beside lm-eval's own command, on the label probabilities of pairs.

Both read the same prompts with the same weights, in float32 on the CPU. An untimed run of each
comes first, which fills the caches and checks that their probabilities agree.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import yaml
from transformers import AutoTokenizer

from perf.command import (
    FinishedCommand,
    print_median,
    run_command,
    run_evalcluster,
    stored_calls,
)
from perf.workloads import LARGEST_DIFFERENCE, SMALL_MODEL, first_of_llmbar, local_judge, prompt_of

_SCORING = "Running loglikelihood requests"


class LmEvalCommand:
    """An lm-eval command scores the labels that may follow each of a list of prompts."""

    def __init__(self, program: Path, model: str, prompts: list[str], folder: Path) -> None:
        self._program, self._model, self._folder = program, model, folder
        self._prompts = folder / "prompts.jsonl"
        self._prompts.write_text("".join(json.dumps({"prompt": p}) + "\n" for p in prompts))

    def run(self, labels: list[str], batch_size: int) -> tuple[FinishedCommand, np.ndarray]:
        """Run the command, and return it with the probability of each label after each prompt."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        task = {
            "task": "pairs",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(self._prompts)}},
            "test_split": "test",
            "output_type": "multiple_choice",
            "doc_to_text": "prompt",
            "doc_to_choice": labels,
            "doc_to_target": 0,
            "target_delimiter": "",
            "metric_list": [{"metric": "acc"}],
        }
        (folder / "pairs.yaml").write_text(yaml.safe_dump(task))
        command = [
            *(self._program, "run", "--tasks", "pairs", "--include_path", "."),
            *("--model", "hf", "--model_args", f"pretrained={self._model},dtype=float32"),
            *("--device", "cpu", "--batch_size", str(batch_size)),
            *("--log_samples", "--output_path", "out"),
        ]
        finished = run_command(command, folder, {"HF_DATASETS_CACHE": str(self._folder / "cache")})
        [samples] = folder.glob("out/*/samples_*.jsonl")
        with samples.open(encoding="utf-8") as lines:
            rows = sorted(map(json.loads, lines), key=lambda row: row["doc_id"])
        return finished, np.exp([[float(log) for log, _ in row["filtered_resps"]] for row in rows])


def scoring_seconds(finished: FinishedCommand) -> float:
    """Return the seconds from lm-eval's first request to its last reply."""
    return finished.printed(f"{_SCORING}: 100%") - finished.printed(_SCORING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the program lm-eval")
    parser.add_argument("--data-dir", type=Path, help="a folder with LLMBar, or it is downloaded")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4], help="for lm-eval")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    arguments = [*local_judge(given.model), *first_of_llmbar(given.pairs)]
    if given.data_dir:
        arguments.append(f"data_dir={given.data_dir.resolve()}")

    with tempfile.TemporaryDirectory() as scratch:
        run_evalcluster(Path(scratch, "untimed"), *arguments)
        calls = stored_calls(Path(scratch, "untimed"))
        tokenizer = AutoTokenizer.from_pretrained(given.model)
        prompts, labels = [prompt_of(call, tokenizer) for call in calls], calls[0]["labels"]
        peer = LmEvalCommand(given.peer.absolute(), given.model, prompts, Path(scratch))
        # evalcluster also counts each label after a space. The peer is timed without that work.
        _, probabilities = peer.run([*labels, *(f" {label}" for label in labels)], batch_size=1)
        bare, spaced = np.hsplit(probabilities, 2)
        difference = np.abs(bare + spaced - [call["probabilities"] for call in calls]).max()
        print(f"{len(calls)} prompts have {sum(call['prompt_tokens'] for call in calls):,} tokens.")
        print(f"The probabilities differ by at most {difference:.0e}.", flush=True)
        assert difference < LARGEST_DIFFERENCE

        ours, theirs = [], {size: [] for size in given.batch_sizes}
        for repeat in range(given.repeats):
            ours.append(run_evalcluster(Path(scratch, str(repeat)), *arguments))
            for size, runs in theirs.items():
                runs.append(peer.run(labels, size)[0])

    for span, our_seconds, their_seconds in (
        ("As a whole command", lambda run: run.ended, lambda run: run.seconds),
        ("Once loaded", lambda run: run.working, scoring_seconds),
    ):
        own = print_median("evalcluster", map(our_seconds, ours))
        best = min(
            print_median(f"lm-eval at batch size {size}", map(their_seconds, runs))
            for size, runs in theirs.items()
        )
        print(f"{span}, evalcluster is {best / own:.2f} times as fast.")


if __name__ == "__main__":
    main()
