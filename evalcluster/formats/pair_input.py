"""This module defines the input text and the output classes of a classifier judge.

Such a judge reads two responses and predicts A, B or tie. Classifiers that are already trained
depend on the text's layout and on the order of the classes, so neither may change.
"""

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Classify, Message
from evalcluster.formats.ballot import Case
from evalcluster.formats.base import prompt_opening
from evalcluster.items import Item
from evalcluster.judgments import TIE, A, B

#: A head's outputs are these classes in order. A head trained without ties has only the first two.
CLASSES = (A, B, TIE)


def pair_input(item: Item, first: str, second: str) -> Classify:
    """Return the request that asks a classifier which of two responses is better."""
    # A question's gold answer is withheld, because the judge is tested against it.
    reference = "\n".join(reference_texts(item)) if item.responses else ""
    case = Case(
        prompt=item.prompt,
        responses=(first, second),
        context=item.context,
        reference=reference,
        rubric=item.rubric,
    )
    responses = f"Response A:\n{first}\n\nResponse B:\n{second}"
    return Classify(
        (Message("user", prompt_opening(case).strip()), Message("assistant", responses))
    )
