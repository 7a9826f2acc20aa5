"""Items wait on disk, and not in Ray's object store, until an actor is nearly ready for them."""

import asyncio

import pyarrow as pa
from ray.data import ReadTask

from evalcluster.execution.placement import ReplicaPoolSizing
from evalcluster.execution.ray.pool import BatchFileDatasource, pipeline

BATCHES = 40


def test_the_reader_stays_close_to_a_slow_actor(ray_with_four_gpus, tmp_path, monkeypatch):
    monkeypatch.setattr("evalcluster.execution.ray.internals._MOST_BYTES_READ_AHEAD", 0)

    class MarkingSource(BatchFileDatasource):
        def get_read_tasks(self, *args, **kwargs):
            [task] = super().get_read_tasks()

            def read():
                for number, batch in enumerate(task()):
                    (tmp_path / f"{number}.read").touch()
                    yield batch

            return [ReadTask(read, task.metadata)]

    class SlowToStart:
        seconds = 1

        async def __call__(self, batch):
            seconds, self.seconds = self.seconds, 0
            await asyncio.sleep(seconds)
            yield pa.table({"read": [len(list(tmp_path.glob("*.read")))]})

    shape = ReplicaPoolSizing(
        replicas=1, gpus=0, threads=1, cpus=0, batch_size=1, batches_in_flight=1
    )
    source = MarkingSource(tmp_path / "items.arrow", [[]] * BATCHES)
    read = [row["read"] for row in pipeline(source, SlowToStart, (), shape).take_all()]
    assert len(read) == BATCHES
    assert min(read) < BATCHES
