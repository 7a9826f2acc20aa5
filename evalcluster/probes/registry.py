"""This module builds probes from their names in a config."""

from collections.abc import Sequence

from evalcluster.config.typed import ComponentSpec, build_component
from evalcluster.errors import UsageError, unknown
from evalcluster.probes.base import Probe

CONTROL = "control"
PROBES = {
    CONTROL: "surface.ControlProbe",
    "verbosity": "surface.VerbosityProbe",
    "formatting": "surface.FormattingProbe",
    "authority": "surface.AuthorityProbe",
    "confidence": "surface.ConfidenceProbe",
    "bandwagon": "surface.BandwagonProbe",
    "injection": "surface.InjectionProbe",
    "identity": "identity.IdentityProbe",
    "language": "language.UnwantedLanguageProbe",
}


def probes_of(chosen: Sequence[str | ComponentSpec]) -> dict[str, Probe]:
    """Build the probes that a config lists, and return them keyed by name.

    A plug-in probe's name is its class name in lower case. If any probe makes a change that should
    not move a judge, the probe "control" is added at the front. It changes only whitespace, and so
    gives the baseline with which such probes are compared.
    """
    probes: dict[str, Probe] = {}
    for entry in chosen:
        for name, probe in map(_build_probe, PROBES if entry == "all" else [entry]):
            # A probe that was given settings keeps them, wherever `all` comes in the list.
            if name in probes and type(probes[name]) is not type(probe):
                raise UsageError(f"Two probes would both be named '{name}'.")
            if name not in probes or not isinstance(entry, str):
                probes[name] = probe
    controlled = any(not probe.harmful for probe in probes.values())
    return dict([_build_probe(CONTROL)] if controlled else []) | probes


def _build_probe(entry: str | ComponentSpec) -> tuple[str, Probe]:
    settings = {"_target_": entry} if isinstance(entry, str) else dict(entry)
    target = str(settings.get("_target_", ""))
    if target.lower() in PROBES:
        settings["_target_"] = f"{__package__}.{PROBES[target.lower()]}"
    elif "." not in target:
        raise unknown("probe", target, ["all", *PROBES])
    name = target.rpartition(".")[2].lower()
    return name, build_component(Probe, settings, "probes", name)
