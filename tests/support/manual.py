"""Reads the manual's pages, so that tests can run their commands and follow their links."""

import re

from tests.support.paths import ROOT

DOCS = ROOT / "docs"
FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HEADING_OR_COMMANDS = re.compile(
    r"^## (?P<heading>[^\n]+)$|^(?P<excuse><!-- Not run: [^\n]+ -->\n)?```sh\n(?P<lines>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


def commands(page):
    """The page's `sh` blocks, in a list for each section that has any.

    A block is left out if a comment above it says why it is not run.
    """
    sections = {}
    heading = ""
    for match in HEADING_OR_COMMANDS.finditer((DOCS / page).read_text()):
        if match["heading"]:
            heading = match["heading"]
        elif not match["excuse"]:
            sections.setdefault(heading, []).append(match["lines"])
    return sections


def blocks(text, language):
    return [lines for name, lines in FENCED_BLOCK.findall(text) if name == language]
