import time
from pathlib import Path
from urllib.request import Request, urlopen

import ray
from prometheus_client.parser import text_string_to_metric_families


def test_prometheus_can_read_the_calls_tokens_and_failures_of_each_cell(lab):
    lab.plant("metered", **{"raise": [5]})
    lab.run(["metered"])
    [node] = ray.nodes()
    token = (Path.home() / ".ray" / "auth_token").read_text().strip()
    address = f"http://127.0.0.1:{node['MetricsExportPort']}/metrics"
    scrape = Request(address, headers={"Authorization": f"Bearer {token}"})
    expected = {"ok": 23, "error": 1, "prompt": 230}
    for _ in range(120):  # Ray exports them every few seconds.
        with urlopen(scrape) as page:
            families = text_string_to_metric_families(page.read().decode())
        found = {
            sample.labels.get("status") or sample.labels["kind"]: sample.value
            for family in families
            for sample in family.samples
            if sample.name in ("ray_evalcluster_calls_total", "ray_evalcluster_tokens_total")
            and (sample.labels["model"], sample.labels["cell"])
            == ("metered", "metered/pairs/pairwise")
        }
        if found == expected:
            break
        time.sleep(0.5)
    assert found == expected
    actors = ray._private.state.actors().values()
    assert "MapWorker(MapBatches(metered))" in {actor["ActorClassName"] for actor in actors}
