"""These tests check that every relative link in the documentation leads somewhere."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARKDOWN = MarkdownIt().enable("table")


def anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub gives to a page's headings."""
    tokens, found = MARKDOWN.parse(page.read_text()), set()
    seen: Counter[str] = Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[position + 1].children or [])
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def links(page: Path) -> list[str]:
    """Return the targets of a page's links and images."""
    parts = [part for token in MARKDOWN.parse(page.read_text()) for part in token.children or []]
    targets = [part.attrs.get("href") or part.attrs.get("src") for part in parts]
    return [str(target) for target in targets if target]


def resolves(link: str, page: Path) -> bool:
    """Return whether the file and the heading that a page's relative link names both exist."""
    address = urlsplit(link)
    target = page.parent / unquote(address.path) if address.path else page
    if not target.exists():
        return False
    return not address.fragment or unquote(address.fragment) in anchors(target)


def broken_links(page: Path) -> list[str]:
    return [link for link in links(page) if not urlsplit(link).scheme and not resolves(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page: Path) -> None:
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(
        "# A model's `self_eval`\n\n"
        "[right](#a-models-self_eval), [web](https://example.com), ![picture](gone.svg)\n\n"
        "| table |\n|---|\n| [wrong](page.md#comment) |\n\n"
        "```bash\n# comment\n[code](ignored.md)\n```\n"
    )
    assert broken_links(page) == ["gone.svg", "page.md#comment"]
