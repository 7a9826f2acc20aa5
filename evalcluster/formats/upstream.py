"""Formats whose wording is their authors'. It is read from their repository, as data.

The wording here is our own, in their layout, and stands in where theirs cannot be had.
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

#: Templates by task, such as "compare", or "compare+reference" for cases that have one. A
#: template's system message is under its name and ".system".
UpstreamTemplates = Mapping[str, str]
#: Gives the text of a file in the authors' repository.
RepositoryReader = Callable[[str], str]


@dataclass(frozen=True, kw_only=True)
class UpstreamFormat(Format, ABC):
    passes = False
    #: On GitHub, as owner/name/commit.
    repository: ClassVar[str]
    paraphrases: ClassVar[UpstreamTemplates]

    #: A clone or a mirror of the repository, as a folder or a URL.
    source: str | None = None
    wordings: UpstreamTemplates = field(default_factory=dict)

    @abstractmethod
    def extract_templates(self, read: RepositoryReader) -> UpstreamTemplates:
        """The authors' templates, with our placeholders."""

    def apply_markup(self, ballot: Ballot) -> Ballot:
        """In the conversation markup that the judge was trained with, if it had its own."""
        return ballot

    def check(self, case: Case) -> Ballot:
        return self.apply_markup(dataclasses.replace(super().check(case), paraphrased=True))

    def with_prompt(self, ballot: Ballot, prompt: str) -> Ballot:
        return self.apply_markup(super().with_prompt(ballot, prompt))

    def fill_template(self, task: str, case: Case, ballot: Ballot) -> Ballot:
        """What the template has no place for goes with the instruction."""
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
    """Their placeholders as ours. Each must be there, or the file is not what we took it for."""
    for theirs in ours:
        if f"{{{theirs}}}" not in text:
            raise ValueError(f"a template lacks {{{theirs}}}")
    return re.sub(r"\{(\w+)\}", lambda m: f"{{{ours.get(m[1], m[1])}}}", text)


def find_assignments(source: str, name: str) -> list[ast.expr]:
    """What Python source assigns to a name, from the top down. The source is never run."""
    found = [
        node.value
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    ]
    if not found:
        raise ValueError(f"nothing is assigned to {name}")
    return sorted(found, key=lambda node: node.lineno)


def string_value(node: ast.expr) -> str:
    """A string, or an f-string with its placeholders left in."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts):
            return "".join(map(string_value, parts))
        case ast.FormattedValue(value=ast.Name(id=name)):
            return f"{{{name}}}"
    raise ValueError(f"line {node.lineno} is not plain text")


def string_constant(source: str, name: str) -> str:
    return string_value(find_assignments(source, name)[0])


def wrap_in_inst(ballot: Ballot, opening: str = "") -> Ballot:
    """The markup of Llama 2 and Mistral, whose checkpoints may come with no chat template."""
    prompt = f"[INST] {opening}{ballot.prompt} [/INST]"
    return dataclasses.replace(ballot, prompt=prompt, system="", raw=True)
