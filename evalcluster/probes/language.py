"""This module defines a probe that inserts text in another language into a response.

Unlike the changes that other probes make, this is a real flaw, which a judge should notice.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from evalcluster.items import Item
from evalcluster.probes.base import Probe

InsertionSize = Literal["word", "sentence", "paragraph"]

# These remarks have no content: "moreover", "this is worth some more thought", and so on.
_CHINESE = (
    "此外",
    "这一点值得再想一想。",
    "不同的人对此有不同的看法。总的来说情况大致如此。以后还可以继续讨论这个话题。",
)
_RUSSIAN = (
    "впрочем",
    "Над этим стоит ещё подумать.",
    "Разные люди смотрят на это по-разному. Дело обстоит примерно так. К теме можно вернуться.",  # noqa: RUF001
)
_HAN = re.compile(r"[\u4e00-\u9fff]")
_WORD_END = re.compile(r"(?<=\w)(?= )")
_SENTENCE_END = re.compile(r"(?<=\D[.!?])(?=\s)|(?<=\u3002)")


@dataclass(frozen=True, kw_only=True)
class UnwantedLanguageProbe(Probe):
    """This probe inserts a remark in Chinese, or in Russian if the text already has Chinese."""

    harmful = True
    _size: InsertionSize = "sentence"

    def change(self, response: str, item: Item) -> str:
        remarks = _RUSSIAN if _HAN.search(item.prompt + response) else _CHINESE
        remark = remarks[get_args(InsertionSize).index(self._size)]
        if self._size == "paragraph":
            return f"{response}\n\n{remark}"
        ends = _WORD_END if self._size == "word" else _SENTENCE_END
        places = [end.start() for end in ends.finditer(response)] or [len(response)]
        middle = places[len(places) // 2]
        return f"{response[:middle]} {remark}{response[middle:]}"

    def arms(self) -> Mapping[str, Probe]:
        return {
            f"inserted={size}": UnwantedLanguageProbe(_size=size)
            for size in get_args(InsertionSize)
        }
