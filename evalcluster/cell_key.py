"""This module defines the keys that name a cell by its model, benchmark, mode and variant."""

from dataclasses import dataclass, field, replace

#: These are the names by which a user chooses a format's own prompt, and no strategy.
OWN_PROMPT, DIRECT = "default", "direct"


def with_criterion(benchmark: str, criterion: str) -> str:
    """Return the name under which a sweep keeps a benchmark's items for one criterion."""
    return f"{benchmark}/{criterion}" if criterion else benchmark


def benchmark_columns(name: str, criterion: str) -> dict[str, str]:
    """Return the output columns `benchmark` and `criterion`, for a name from `with_criterion`."""
    benchmark = name.removesuffix(f"/{criterion}") if criterion else name
    return {"benchmark": benchmark, "criterion": criterion}


@dataclass(frozen=True, kw_only=True)
class VariantKey:
    """A variant key names a cell's template, strategy, rubric and probe.

    It also has two flags that qualify the cell's results. `gold_shown` means that the judge sees
    the gold answer. `paraphrased` means that evalcluster's wording replaces a published judge's
    original prompt. In the default key, every name is empty and both flags are false.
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
        """Return a copy with `paraphrased` cleared, for matching variants by the user's choices.

        The user does not choose that flag. evalcluster sets it when its own wording replaces a
        published judge's original prompt.
        """
        return replace(self, paraphrased=False)

    def __str__(self) -> str:
        return ",".join(self.parts)


@dataclass(frozen=True, kw_only=True)
class CellKey:
    """A cell key names one cell of a sweep."""

    model: str
    #: Each criterion of a benchmark has items of its own, so this name includes the criterion.
    benchmark: str
    mode: str
    variant: VariantKey = field(default_factory=VariantKey)
    criterion: str = ""

    @property
    def columns(self) -> dict[str, str]:
        """Return the cell's model, mode, variant, benchmark and criterion, by column name."""
        names = {"model": self.model, "mode": self.mode, "variant": str(self.variant)}
        return names | benchmark_columns(self.benchmark, self.criterion)

    @property
    def choices(self) -> dict[str, str]:
        """Return the names by which `action=export` selects this cell, keyed by their settings."""
        return {
            "model": self.model,
            "benchmark": self.columns["benchmark"],
            "criteria": self.criterion,
            "mode": self.mode,
            "template": self.variant.template or OWN_PROMPT,
            "strategy": self.variant.strategy or DIRECT,
            "rubric": self.variant.rubric,
        }

    def with_probe(self, probe: str) -> "CellKey":
        """Return a copy of this key with the named probe, or with no probe if `probe` is ""."""
        return replace(self, variant=replace(self.variant, probe=probe))

    def __str__(self) -> str:
        return "/".join(filter(None, (self.model, self.benchmark, self.mode, str(self.variant))))
