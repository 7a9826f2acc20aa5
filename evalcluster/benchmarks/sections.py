"""This module loads benchmarks that publish each row as one whole judge prompt."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalcluster.benchmarks.table import RowValues, Table


@dataclass(frozen=True, kw_only=True)
class Sectioned(Table):
    """A sectioned benchmark is a table whose fields are cut out of one column at known headings."""

    #: This column holds the whole judge prompt.
    within: str
    #: `headings` gives the heading before each field, in order. `end` follows the last field.
    headings: dict[str, str]
    end: str

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """Yield the row with each section of its judge prompt as a field.

        A response may quote a heading, so the cuts are made at the first occurrence of each heading
        and at the last occurrence of `end`.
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
