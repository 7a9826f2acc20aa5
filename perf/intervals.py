"""This script times the pairwise metrics and their intervals beside `scipy.stats.bootstrap`."""

import argparse
import time

import numpy as np
import pyarrow as pa
from scipy.stats import bootstrap

from evalcluster.judgments import JUDGMENTS
from evalcluster.metrics.cell import cell_metrics, metrics_table
from evalcluster.metrics.frame import JudgmentFrame, ScoringSpec
from evalcluster.metrics.stats.bootstrap import RESAMPLES

PAIRS, PEER_CELLS = 1000, 20


def simulated(seed: int) -> dict[str, np.ndarray]:
    """Return a simulated cell's columns, indexed by pair and by order. Each pair is a group."""
    random = np.random.default_rng(seed)
    is_a = random.random((PAIRS, 1)) < 0.5
    odds = (
        np.where(is_a, 1, -1)
        + random.normal(size=(PAIRS, 1))
        + random.normal([0.3, -0.3], 1, (PAIRS, 2))
    )
    lengths = random.integers(50, 2000, (2, PAIRS, 1))
    columns = {"is_a": is_a, "p_a": 1 / (1 + np.exp(-odds)), "swapped": np.array([False, True])}
    columns |= {"length_a": lengths[0], "length_b": lengths[1]}
    columns |= {"label_mass": random.random((PAIRS, 2))}
    return {name: np.broadcast_to(values, (PAIRS, 2)) for name, values in columns.items()}


def as_judgments(cell: dict[str, np.ndarray]) -> pa.Table:
    flat = {name: values.ravel() for name, values in cell.items()}
    names = np.repeat([f"{n:04}" for n in range(PAIRS)], 2)
    flat |= {
        **dict.fromkeys(("id", "group", "candidate_set"), names),
        "status": ["ok"] * len(names),
        "slices": [[]] * len(names),
        "label": np.where(flat["is_a"], "A", "B"),
        "verdict": np.where(flat["p_a"] > 0.5, "A", "B"),
        "p_b": 1 - flat["p_a"],
    }
    nulls = pa.nulls(len(names))
    return pa.table({name: flat.get(name, nulls) for name in JUDGMENTS.names}).cast(JUDGMENTS)


def by_definition(cell: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Compute the metrics of many resamples at once. The last two axes are pair and order."""

    def mean(values: np.ndarray) -> np.ndarray:
        return values.mean(axis=(-2, -1))

    is_a, p_a, swapped = cell["is_a"], cell["p_a"], cell["swapped"]
    said_a, sure = p_a > 0.5, np.maximum(p_a, 1 - p_a)
    right, is_first, said_first = said_a == is_a, is_a != swapped, said_a != swapped
    accuracy, firsts, said_firsts = mean(right), mean(is_first), mean(said_first)
    chance = firsts * said_firsts + (1 - firsts) * (1 - said_firsts)
    f1 = mean(right & is_first) / (firsts + said_firsts)
    bins, gaps = (sure * 10).astype(int), right - sure
    lead = np.sign(cell["length_a"] - cell["length_b"])
    return {
        "accuracy": accuracy,
        "accuracy_both": mean(right.all(axis=-1, keepdims=True)),
        "consistency": mean(said_a[..., :1] == said_a[..., 1:]),
        "first_slot_rate": said_firsts,
        "position_bias": mean(said_a[..., :1]) - mean(said_a[..., 1:]),
        "kappa": (accuracy - chance) / (1 - chance),
        "macro_f1": f1 + mean(right & ~is_first) / (2 - firsts - said_firsts),
        "brier": mean((p_a - is_a) ** 2),
        "ece": sum(np.abs(mean(gaps * (bins == n))) for n in range(5, 10)),
        "label_mass": mean(cell["label_mass"]),
        "baseline_longer": mean((1 + np.where(is_a, lead, -lead)) / 2),
    }


def with_scipy(cell: dict[str, np.ndarray]) -> dict[str, tuple[float, float, float]]:
    """Return each metric with its interval, from SciPy at its fastest.

    The statistic is vectorised, and all of the metrics share one set of resamples.
    """

    def statistics(groups: np.ndarray, axis: int) -> np.ndarray:
        return np.stack(list(by_definition({k: v[groups] for k, v in cell.items()}).values()))

    found = bootstrap(
        (np.arange(PAIRS),), statistics, n_resamples=RESAMPLES, batch=50, method="percentile", rng=0
    )
    values = by_definition(cell)
    return dict(
        zip(values, zip(values.values(), *found.confidence_interval, strict=True), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=500)
    cells = [simulated(seed) for seed in range(parser.parse_args().cells)]
    tables, scoring = list(map(as_judgments, cells)), ScoringSpec(unparsed="wrong", seed=0)
    started = time.perf_counter()
    ours = [
        metrics_table(cell_metrics(JudgmentFrame(table, scoring), "pairwise"), {})
        for table in tables
    ]
    between = time.perf_counter()
    theirs = [with_scipy(cell) for cell in cells[:PEER_CELLS]]
    each, peer_each = (between - started) / len(ours), (time.perf_counter() - between) / len(theirs)

    for table, expected in zip(ours, theirs, strict=False):
        rows = {row["metric"]: row for row in table.to_pylist()}
        for metric, (value, low, high) in expected.items():
            assert abs(rows[metric]["value"] - value) < 1e-9, metric
            ends = np.array([rows[metric]["low"] - low, rows[metric]["high"] - high])
            assert np.abs(ends).max() < 0.2 * (high - low) + 0.003, metric
    print(f"evalcluster: {len(ours)} cells of {len(ours[0])} figures in {between - started:.1f} s")
    print(f"SciPy: {len(theirs[0])} of those figures in {peer_each:.3f} s a cell; they agree")
    print(f"evalcluster is {peer_each / each:.1f} times as fast")


if __name__ == "__main__":
    main()
