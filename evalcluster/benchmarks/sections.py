"""Benchmarks that give each row as a whole judge's prompt, which is cut back into its parts."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalcluster.benchmarks.table import RowValues, Table


@dataclass(frozen=True, kw_only=True)
class Sectioned(Table):
    #: The column that has the prompt.
    within: str
    #: The heading before each field, in order, and the one after the last.
    headings: dict[str, str]
    end: str

    def expand(self, row: RowValues) -> Iterator[RowValues]:
        """A response may quote a heading, so the first of each counts, and the last end."""
        rest, ended, _ = row[self.within].rpartition(self.end)
        sections = []
        for heading in self.headings.values():
            before, found, rest = rest.partition(heading)
            if not (found and ended):
                raise ValueError(f"its {self.within} lacks '{heading if ended else self.end}'")
            sections.append(before)
        yield row | dict(zip(self.headings, map(str.strip, [*sections[1:], rest]), strict=True))
