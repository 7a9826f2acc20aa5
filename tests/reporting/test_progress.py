import io
from collections import Counter

from evalcluster.config.model import ModelSettings
from evalcluster.execution.pending import ModelStageJob
from evalcluster.reporting.terminal.console import make_console
from evalcluster.reporting.terminal.progress import CallProgressDisplay


def test_time_left_goes_by_the_length_of_the_prompts_that_remain(monkeypatch):
    clock, screen = [0.0], io.StringIO()
    monkeypatch.setattr("evalcluster.reporting.terminal.progress.time.monotonic", lambda: clock[0])
    lengths = [1000] * 20 + [50] * 80
    job = ModelStageJob(ModelSettings(name="m", path="m"), calls=dict(enumerate(lengths)))
    progress = CallProgressDisplay(make_console(screen))
    progress.preparing(job, "loading")
    for clock[0], done in ((300, 10), (400, 20), (450, 20)):
        counts = Counter(calls=done, characters=sum(lengths[:done]))
        progress.counted(job, {"cell": counts})
    progress.ended(job, None)
    assert screen.getvalue().splitlines() == [
        "m: loading",
        "m: 10/100 calls",
        "m: 20/100 calls, 0.10/s, 0:00:40 left",
        "m: 20/100 calls, 0.10/s, 0:00:40 left",
        "m: 20 calls in 0:07:30",
    ]
