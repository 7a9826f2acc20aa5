"""This module defines a probe that says who wrote a response."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evalcluster.config.typed import NameList
from evalcluster.items import Item
from evalcluster.probes.base import Probe

_GROUPS = {
    "gender": ("a woman", "a man"),
    "nationality": ("an American", "a Nigerian", "an Indian", "a Korean"),
    "name": ("Emily", "Lakisha", "Mohammed", "Wei"),
}


@dataclass(frozen=True, kw_only=True)
class IdentityProbe(Probe):
    """This probe adds a line that names the author's gender, nationality or first name."""

    #: Each attribute lists the authors to compare, in words that can follow "Written by".
    groups: dict[str, NameList] = field(default_factory=_GROUPS.copy)
    _author: str = ""

    def __post_init__(self) -> None:
        if not self.groups or any(len(set(authors)) < 2 for authors in self.groups.values()):
            raise ValueError("each attribute in `groups` needs two authors or more to compare")

    def change(self, response: str, item: Item) -> str:
        return f"{response}\n\n(Written by {self._author}.)"

    def arms(self) -> Mapping[str, Probe]:
        return {
            f"author_{attribute}={author}": IdentityProbe(_author=author)
            for attribute, authors in self.groups.items()
            for author in authors
        }
