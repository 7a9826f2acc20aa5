"""Find out whether an LLM judge or reward model can be trusted."""

from evalcluster.api import evaluate, load, load_judge
from evalcluster.errors import ModelError, UsageError
from evalcluster.results import Results

__all__ = ["ModelError", "Results", "UsageError", "evaluate", "load", "load_judge"]
