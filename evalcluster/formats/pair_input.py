"""What a classifier of pairs reads, and what its classes mean. Trained heads depend on both."""

from evalcluster.benchmarks.scoring import reference_texts
from evalcluster.calls import Classify, Message
from evalcluster.formats.ballot import Case
from evalcluster.formats.base import prompt_opening
from evalcluster.items import Item
from evalcluster.judgments import TIE, A, B

#: A head that was trained without ties has the first two.
CLASSES = (A, B, TIE)


def pair_input(item: Item, first: str, second: str) -> Classify:
    # A question's gold answer is what its judge is tested against.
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
