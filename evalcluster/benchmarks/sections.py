"""This module loads benchmarks whose rows each hold a complete, ready-made prompt for a judge.

The instruction, the responses and the other parts of an item are cut out of that text.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from evalcluster.benchmarks.table import RowValues, Table


@dataclass(frozen=True, kw_only=True)
class Sectioned(Table):
    """A sectioned benchmark is a table in which one column holds a complete prompt for a judge.

    The parts of an item, such as its instruction and response, are found by splitting that text at
    known headings.
    """

    #: This column holds the whole judge prompt.
    within: str
    #: `headings` gives the heading before each field, in order. `end` follows the last field.
    headings: dict[str, str]
    end: str

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row with a new column for each section of the judge prompt that it holds.

        A section starts after one of `self.headings`, and the last one stops at the text
        `self.end`. A response may itself contain those texts, so the cuts are made at the first
        occurrence of each heading and at the last occurrence of `self.end`.
        """
        rest, ended, _ = row[self.within].rpartition(self.end)
        sections = []
        for heading in self.headings.values():
            before, found, rest = rest.partition(heading)
            if not (found and ended):
                raise ValueError(
                    f"the column {self.within} lacks '{heading if ended else self.end}'"
                )
            sections.append(before)
        yield row | dict(zip(self.headings, map(str.strip, [*sections[1:], rest]), strict=True))
