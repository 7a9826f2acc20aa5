from evalcluster.config.model import ModelSettings
from evalcluster.formats.registry import FORMATS, format_of
from evalcluster.keys import recorded_name, recorded_repr
from evalcluster.plugins import Probe
from evalcluster.probes.registry import probes_of


class ShoutingProbe(Probe):
    def change(self, response, item):
        return response.upper()


def test_built_in_formats_keep_the_names_that_trained_models_have_recorded():
    formats = [format_of(ModelSettings(name="m", path="m", format=name)) for name in FORMATS]
    assert " ".join(map(recorded_name, formats)) == (
        "Format Json MTBench ArenaHard LLMBar JudgeLM PandaLM AutoJ Prometheus Prometheus1"
    )


def test_only_a_built_in_probe_is_recorded_without_its_suffix():
    assert recorded_repr(probes_of(["verbosity"])["verbosity"]).startswith("Verbosity(")
    assert recorded_repr(ShoutingProbe()).startswith("ShoutingProbe(")
