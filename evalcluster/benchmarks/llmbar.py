"""This module loads LLMBar (Zeng et al., 2024)."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from evalcluster.benchmarks.base import Benchmark
from evalcluster.benchmarks.json_reader import read_json
from evalcluster.benchmarks.published import download_file, expected_layout, find_file
from evalcluster.items import Item
from evalcluster.judgments import A, B

_Subset = Literal["Natural", "Neighbor", "GPTInst", "GPTOut", "Manual"]
_LABELS = {1: A, "1": A, 2: B, "2": B}


@dataclass(frozen=True, kw_only=True)
class LLMBar(Benchmark):
    """LLMBar is a benchmark of pairs in which only one response truly follows the instruction."""

    official = "llmbar"

    #: This URL is the root of the authors' repository. A folder under `data_dir` has the same
    #: layout.
    url: str
    subsets: tuple[_Subset, ...]

    @property
    def chosen_parts(self) -> tuple[str, ...]:
        return self.subsets if set(self.subsets) < set(get_args(_Subset)) else ()

    def load(self, folder: Path | None) -> Iterator[Item]:
        for subset in self.subsets:
            natural = subset == "Natural"
            file = f"Dataset/LLMBar/{'' if natural else 'Adversarial/'}{subset}/dataset.json"
            path = find_file(folder, [file]) if folder else download_file(f"{self.url}/{file}")
            for position, row in enumerate(read_json(path)):
                with expected_layout(f"row {position + 1} of {file}"):
                    yield Item(
                        id=f"{subset}/{position}",
                        prompt=row["input"],
                        responses=(row["output_1"], row["output_2"]),
                        label=_LABELS.get(row["label"], str(row["label"])),
                        slices={"subset": subset, "adversarial": "no" if natural else "yes"},
                    )
