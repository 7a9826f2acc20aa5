"""This module builds formats from their names, and fetches their authors' prompt templates."""

from pathlib import Path

from evalcluster.benchmarks.published import download_file
from evalcluster.config.model import ModelSettings
from evalcluster.config.typed import ComponentSpec, build_component
from evalcluster.errors import unknown
from evalcluster.formats.base import Format
from evalcluster.formats.upstream import PublishedJudgeFormat, UpstreamTemplates

FORMATS = {
    "brackets": "base.Format",
    "json": "json.JsonFormat",
    "mt_bench": "mt_bench.MTBenchFormat",
    "arena_hard": "arena_hard.ArenaHardFormat",
    "llmbar": "llmbar.LLMBarFormat",
    "judgelm": "judgelm.JudgeLMFormat",
    "pandalm": "pandalm.PandaLMFormat",
    "autoj": "autoj.AutoJFormat",
    "prometheus": "prometheus.PrometheusFormat",
    "prometheus_1": "prometheus.Prometheus1Format",
}


def format_of(model: ModelSettings, wordings: UpstreamTemplates | None = None) -> Format:
    """Build the format that a model's config names.

    `wordings` holds the original prompt templates of a published judge, such as JudgeLM. Without
    them, the format of such a judge uses evalcluster's paraphrases of its prompts.
    """
    given = model.format
    settings: ComponentSpec = {"_target_": given} if isinstance(given, str) else dict(given)
    target = str(settings.get("_target_", "brackets"))
    if target in FORMATS:
        settings["_target_"] = f"{__package__}.{FORMATS[target]}"
    elif "." not in target:
        raise unknown("format", target, FORMATS)
    if wordings:
        settings["wordings"] = wordings
    return build_component(Format, settings, "model", model.name, "format")


def fetch_wordings(format: PublishedJudgeFormat) -> UpstreamTemplates:
    """Return the prompt templates that the authors of a published judge, such as JudgeLM, wrote.

    They are read from the authors' GitHub repository, or from a clone or mirror of it if
    `format.source` names one.
    """
    root = format.source or f"https://raw.githubusercontent.com/{format.repository}"

    def read(file: str) -> str:
        path = download_file(f"{root}/{file}") if "://" in root else Path(root, file).expanduser()
        return path.read_text(encoding="utf-8-sig")

    return format.extract_templates(read)
