"""Every relative link of the manual leads to a file, and to a heading that the file has."""

import re
from collections import Counter
from urllib.parse import unquote

import pytest

from tests.support.manual import FENCED_BLOCK
from tests.support.paths import ROOT

LINK = re.compile(r"\]\(([^)\s]+)\)")
CODE_SPAN = re.compile(r"`[^`\n]*`")


def prose_of(page):
    return FENCED_BLOCK.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them. A repeated heading gets -1, -2 and so on."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE):
        anchor = re.sub(r"[^\w\- ]", "", LINK.sub("", heading).lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    for link in LINK.findall(CODE_SPAN.sub("", prose_of(page))):
        if re.match(r"\w+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def pages():
    return [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {link}" for page in pages() for link in broken_links(page)
    ]
    assert broken == []


def test_the_readme_lists_the_whole_manual_and_reference():
    listed = set(LINK.findall(prose_of(ROOT / "README.md")))
    assert {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} - listed == set()


@pytest.mark.parametrize(
    ("link", "is_broken"),
    [
        ("b.md#a-steps-time", False),
        ("b.md#tfprof-diff-1", False),
        ("#own", False),
        ("https://example.org/c.md", False),
        ("c.md", True),
        ("b.md#own", True),
        ("b.md#comment", True),
    ],
)
def test_a_planted_link_is_judged(tmp_path, link, is_broken):
    (tmp_path / "a.md").write_text(f"# Own\n\nSee [`this`]({link}).\n")
    headings = "# A step's time\n## `tfprof diff`\n## `tfprof diff`\n```sh\n# Comment\n```\n"
    (tmp_path / "b.md").write_text(headings)
    assert list(broken_links(tmp_path / "a.md")) == [link] * is_broken
