"""These types hold a metric's estimate, and name the slice of items that it was measured on."""

from dataclasses import dataclass
from typing import NamedTuple

from evalcluster.metrics.stats.bootstrap import Estimate


@dataclass(frozen=True, slots=True)
class SliceKey:
    """A slice key names the items, the raters or the judges that an estimate is about.

    `str` gives the text of the `slice` column, such as `all`, `language=ko,subset=Easy`,
    `judges=a+b` or `cascade=a>b`. Names may contain those separators, so never parse that text.
    """

    name: str
    #: A slice of items has one value. Two raters, two judges and a cascade have two values.
    values: tuple[str, ...] = ()
    #: A slice of one language can be narrowed to one subset of the benchmark.
    subset: str | None = None

    @classmethod
    def of(cls, name: str, value: str, subset: str | None = None) -> "SliceKey":
        """Return the key of the slice `name=value`, optionally narrowed to a benchmark's subset."""
        return cls(name, (value,), subset)

    @classmethod
    def raters(cls, first: str, second: str) -> "SliceKey":
        return cls("raters", (first, second))

    @classmethod
    def judges(cls, first: str, second: str) -> "SliceKey":
        return cls("judges", (first, second))

    @classmethod
    def cascade(cls, cheap: str, strong: str) -> "SliceKey":
        """Return the key for the metrics of a cascade of the two named judges.

        In a cascade, the judge `cheap` passes the items that it is least sure of to `strong`.
        """
        return cls("cascade", (cheap, strong))

    @property
    def value(self) -> str:
        """Return the key's values as one text.

        Examples are `ko` for a language, `a+b` for two judges or raters, and `a>b` for a cascade.
        """
        return (">" if self.name == "cascade" else "+").join(self.values)

    def __str__(self) -> str:
        if not self.values:
            return self.name
        text = f"{self.name}={self.value}"
        return text if self.subset is None else f"{text},subset={self.subset}"


ALL_ITEMS = SliceKey("all")


class MetricRow(NamedTuple):
    """A metric row is one estimate of one metric on one slice. The row does not name its cell."""

    slice: SliceKey
    metric: str
    #: A point of a curve has its position here, such as N, a layer or a share. Others have None.
    x: float | None
    estimate: Estimate
