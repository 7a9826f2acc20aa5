"""These keys name a cell: one judge on one benchmark, in one mode, with one prompt variant."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True, kw_only=True)
class VariantKey:
    """A variant key names a cell's template, strategy, rubric and probe.

    It also notes whether the gold answer is shown, and whether the format's prompt is paraphrased.
    Every field is empty or false for the plain cell.
    """

    #: The names of the template, the strategy and the rubric, where the sweep has a choice.
    template: str = ""
    strategy: str = ""
    rubric: str = ""
    #: Whether the template shows the judge the gold answer that it is tested against.
    gold_shown: bool = False
    #: Whether evalcluster's wording stood in for that of the format's authors.
    paraphrased: bool = False
    #: The name of the probe that changes the responses.
    probe: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        """Return a "name=value" text for each field that is set, such as "strategy=reason"."""
        values = {
            "template": self.template,
            "strategy": self.strategy,
            "rubric": self.rubric,
            "gold": "shown" if self.gold_shown else "",
            "wording": "paraphrased" if self.paraphrased else "",
            "probe": self.probe,
        }
        return tuple(f"{name}={value}" for name, value in values.items() if value)

    @property
    def as_chosen(self) -> "VariantKey":
        """Return a copy with only what the user chose, which means with `paraphrased` cleared.

        evalcluster sets that flag itself, when it uses its own wording for a format's prompt.
        """
        return replace(self, paraphrased=False)

    def __str__(self) -> str:
        return ",".join(self.parts)


@dataclass(frozen=True, kw_only=True)
class CellKey:
    """A cell key names one cell of a sweep."""

    model: str
    benchmark: str
    mode: str
    variant: VariantKey = field(default_factory=VariantKey)

    @property
    def columns(self) -> dict[str, str]:
        """Return the values that name the cell in the output tables, by column."""
        names = {"model": self.model, "benchmark": self.benchmark, "mode": self.mode}
        return names | {"variant": str(self.variant)}

    def with_probe(self, probe: str) -> "CellKey":
        """Return a copy of this key with the named probe, or with no probe if `probe` is ""."""
        return replace(self, variant=replace(self.variant, probe=probe))

    def __str__(self) -> str:
        return "/".join(filter(None, self.columns.values()))
