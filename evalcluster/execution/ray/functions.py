"""This module gets a judge's function from the driver to the Ray actor that calls it."""

import os
import pickle
import sys
from dataclasses import dataclass, field

from ray import cloudpickle

from evalcluster.config.model import ModelSettings
from evalcluster.engines.base import Engine
from evalcluster.engines.function import FunctionEngine
from evalcluster.errors import ModelError, describe
from evalcluster.functions.loading import passed_function


@dataclass(frozen=True)
class SentFunction:
    """A sent function creates the function's engine in an actor on the driver's node."""

    #: The actor imports from the driver's folders.
    import_path: tuple[str, ...]
    #: This is the function itself, if it cannot be imported. What it holds may be secret.
    pickled: bytes | None = field(repr=False)

    @classmethod
    def of(cls, model: ModelSettings) -> "SentFunction":
        function = passed_function(model)
        try:
            pickled = None if function is None else cloudpickle.dumps(function)
        except Exception as error:  # An object may refuse to be pickled in any way.
            raise ModelError(
                f"The function cannot be sent to Ray ({describe(error)}). Define it in a module, "
                "or use executor=local."
            ) from error
        return cls(tuple(map(os.path.abspath, sys.path)), pickled)

    def __call__(self, model: ModelSettings) -> Engine:
        sys.path[:] = dict.fromkeys([*self.import_path, *sys.path])
        return FunctionEngine(model, pickle.loads(self.pickled) if self.pickled else None)
