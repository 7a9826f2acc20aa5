"""This module downloads models' weights in the background, while other models are working."""

import threading
from collections import deque
from collections.abc import Callable

from evalcluster.config.model import ModelSettings
from evalcluster.errors import ModelError, describe, log_exception
from evalcluster.models.resolve import loads_checkpoint


class WeightsPrefetcher:
    """A weights prefetcher downloads one model at a time, in the order in which they are requested.

    A model's pool starts only once its weights are there. It thus holds no GPU during the download,
    and a slow download does not count towards the timeout for its first result.
    """

    def __init__(self, fetch: Callable[[ModelSettings], None], wakeup: threading.Event) -> None:
        #: This maps the name of each model whose download has ended to its failure, or to None.
        self.ended: dict[str, str | None] = {}
        self._fetch, self._wakeup = fetch, wakeup
        self._requested: list[str] = []
        self._queue: deque[ModelSettings] = deque()
        self._one_at_a_time = threading.Lock()

    @property
    def under_way(self) -> str | None:
        """Return the name of the model that is being downloaded, if there is one."""
        return next((name for name in self._requested if name not in self.ended), None)

    def request(self, model: ModelSettings) -> None:
        """Queue the download of a model's weights, unless it has none or is queued already."""
        if loads_checkpoint(model) and model.name not in self._requested:
            self._requested.append(model.name)
            self._queue.append(model)
            threading.Thread(target=self._fetch_next, daemon=True).start()

    def has_weights(self, model: ModelSettings) -> bool:
        """Return whether a model can load now, or raise ModelError if its download has failed."""
        self.request(model)
        if model.name in self._requested and model.name not in self.ended:
            return False
        if failure := self.ended.get(model.name):
            raise ModelError(failure)
        return True

    def close(self) -> None:
        """Drop the downloads that have not begun. One that is under way cannot be stopped."""
        self._queue.clear()

    def _fetch_next(self) -> None:
        with self._one_at_a_time:
            try:
                model = self._queue.popleft()
            except IndexError:
                return
            try:
                self._fetch(model)
            except Exception as error:
                log_exception(f"The weights of {model.name} were not fetched.")
                self.ended[model.name] = describe(error)
            else:
                self.ended[model.name] = None
        self._wakeup.set()
