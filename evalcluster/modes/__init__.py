"""A mode shows an item to a judge in one way, and turns the judge's outputs into judgments."""

from evalcluster.modes.attention import Attention
from evalcluster.modes.pairwise import Pairwise
from evalcluster.modes.pointwise import Pointwise
from evalcluster.modes.self_eval import SelfEval

__all__ = ["Attention", "Pairwise", "Pointwise", "SelfEval"]
