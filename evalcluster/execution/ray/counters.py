"""Ray metrics, which Prometheus scrapes from the driver's node."""

import pyarrow as pa
from ray.util.metrics import Counter


class PrometheusCounters:
    def __init__(self, model: str) -> None:
        self._model = model
        tags = ("model", "cell")
        self._calls = Counter("evalcluster_calls", "Calls, by how they ended.", (*tags, "status"))
        self._tokens = Counter("evalcluster_tokens", "Tokens in and out.", (*tags, "kind"))

    def count(self, calls: pa.Table) -> None:
        sums = [("key", "count"), ("prompt_tokens", "sum"), ("reply_tokens", "sum")]
        for row in calls.group_by(["cell", "status"]).aggregate(sums).to_pylist():
            tags = {"model": self._model, "cell": row["cell"]}
            self._calls.inc(row["key_count"], tags | {"status": row["status"]})
            for kind in ("prompt", "reply"):
                if tokens := row[f"{kind}_tokens_sum"]:
                    self._tokens.inc(tokens, tags | {"kind": kind})
