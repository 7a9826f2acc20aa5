"""This module supports the formats of published judges, such as JudgeLM and Prometheus.

Their original prompts are extracted from files in their authors' repositories, without running any
code from there. Each such format also has paraphrases of its prompts, written for evalcluster with
the same layout, which are used when the originals are unavailable.
"""

import ast
import dataclasses
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from evalcluster.formats.ballot import Ballot, Case
from evalcluster.formats.base import Format, guidance_sections, passage_section
from evalcluster.formats.templates import OPTIONAL_FIELDS, fill_placeholders, placeholder_values

#: Upstream templates are keyed by task, such as "compare", or "compare+reference" for cases that
#: have a reference. A template's system message is under its key followed by ".system".
UpstreamTemplates = Mapping[str, str]
#: A repository reader returns the text of a file in the authors' repository.
RepositoryReader = Callable[[str], str]


@dataclass(frozen=True, kw_only=True)
class PublishedJudgeFormat(Format, ABC):
    """This is the base class of formats that use the prompts of a published judge.

    The prompts are extracted from the repository of that judge's authors. Where they are
    unavailable, evalcluster's paraphrases of them are used.
    """

    passes = False
    #: The authors' repository on GitHub is given as owner/name/commit.
    repository: ClassVar[str]
    paraphrases: ClassVar[UpstreamTemplates]

    #: The source is a folder or a URL that holds a clone or a mirror of the repository.
    source: str | None = None
    wordings: UpstreamTemplates = field(default_factory=dict)

    @abstractmethod
    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        """Return the prompt templates found in the repository of the judge's authors.

        `read` returns the text of a file in that repository. The templates are keyed by task, and
        their placeholders are renamed to evalcluster's, such as `{response_a}`.
        """

    def apply_markup(self, ballot: Ballot) -> Ballot:
        """Return the ballot with its prompt wrapped in any chat markup that the judge needs.

        By default nothing is added. A subclass overrides this method if its judge was trained with
        markup such as `[INST] ... [/INST]`.
        """
        return ballot

    def check(self, case: Case) -> Ballot:
        return self.apply_markup(dataclasses.replace(super().check(case), paraphrased=True))

    def with_prompt(self, ballot: Ballot, prompt: str) -> Ballot:
        return self.apply_markup(super().with_prompt(ballot, prompt))

    def fill_template(self, task: str, case: Case, ballot: Ballot) -> Ballot:
        """Return a copy of `ballot` whose prompt is this format's template, filled in from `case`.

        `task` chooses the template, and is "compare" or "rate". If the case has a passage,
        reference or rubric for which the template has no placeholder, that text is joined to the
        item's own prompt, and the two together fill the `{prompt}` placeholder.
        """
        wordings = {**self.paraphrases, **self.wordings}
        names = [
            f"{task}+{part}" for part in ("reason", "reference", "context") if vars(case)[part]
        ]
        name = next((name for name in names if name in wordings), task)
        template, values = wordings[name], placeholder_values(case)
        placed: dict[str, Any] = {part: "" for part in OPTIONAL_FIELDS if f"{{{part}}}" in template}
        rest = dataclasses.replace(case, **placed)
        more = guidance_sections(rest).rstrip("\n")
        values["prompt"] = passage_section(rest.context) + "\n\n".join(
            filter(None, (case.prompt, more))
        )
        reasons = name.endswith("+reason")
        return self.apply_markup(
            dataclasses.replace(
                ballot,
                prompt=fill_placeholders(template, values),
                system=wordings.get(f"{name}.system", ""),
                writes=ballot.writes or reasons,
                first_line=ballot.first_line and not reasons,
                paraphrased=name not in self.wordings,
            )
        )


def rename_placeholders(text: str, **ours: str) -> str:
    """Return a published judge's prompt template with its placeholders renamed to evalcluster's.

    For example, `answer_1="response_a"` turns `{answer_1}` into `{response_a}`. Raise ValueError if
    `text` lacks a placeholder to be renamed, since it is then not the expected template.
    """
    for theirs in ours:
        if f"{{{theirs}}}" not in text:
            raise ValueError(f"a template lacks {{{theirs}}}")
    return re.sub(r"\{(\w+)\}", lambda m: f"{{{ours.get(m[1], m[1])}}}", text)


def find_assignments(source: str, name: str) -> list[ast.expr]:
    """Return every expression assigned to the variable `name` in Python code `source`, in order.

    The code is parsed but never run.
    """
    found = [
        node.value
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    ]
    if not found:
        raise ValueError(f"nothing is assigned to {name}")
    return sorted(found, key=lambda node: node.lineno)


def string_value(node: ast.expr) -> str:
    """Return the text of a string literal, or of an f-string with its placeholders left in."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(map(string_value, parts))
        case ast.FormattedValue(value=ast.Name(id=name)):
            return f"{{{name}}}"
    raise ValueError(f"line {node.lineno} is not plain text")


def string_constant(source: str, name: str) -> str:
    """Return the string in the first assignment to the variable `name` in Python code `source`."""
    return string_value(find_assignments(source, name)[0])


def wrap_in_inst(ballot: Ballot, opening: str = "") -> Ballot:
    """Return the ballot with its prompt wrapped in the `[INST]` markup of Llama 2 and Mistral.

    The markup is written here and sent as raw text, because checkpoints of those models may have no
    chat template to add it. The ballot's system message is dropped. Any text to replace it is
    passed as `opening`, which goes between `[INST]` and the prompt.
    """
    prompt = f"[INST] {opening}{ballot.prompt} [/INST]"
    return dataclasses.replace(ballot, prompt=prompt, system="", raw=True)
