"""docs/findings.md has each kind of finding that the analysis can make, and no other."""

import re

import pytest

from tests.support import manual
from tests.support.paths import ROOT

CODE = "".join(file.read_text() for file in sorted((ROOT / "analysis" / "findings").glob("*.cc")))
PAGE = (manual.DOCS / "findings.md").read_text()
SECTIONS = dict(re.findall(r"^### ([a-z_]+)\n(.*?)(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL))


def kinds_in_the_code():
    """A finding's kind is the first argument of NewFinding, or a name for one of two lists."""
    for argument in re.findall(r"\bNewFinding\(\s*([^,]+),", CODE):
        if argument == "words.key":
            # Pauses, and the time beside the steps, are named after their phases.
            yield from ("garbage_collection", "compilation", "evaluation", "checkpoint")
        elif argument == "check.kind":
            yield from re.findall(r'\{"(\w+)",\s*k[A-Z]\w+,\s*0\.\d+,', CODE)
        else:
            named = re.findall(r'"(\w+)"', argument)
            assert named, f"Teach this test which kinds `{argument}` can be."
            yield from named


def test_the_page_has_the_kinds_of_the_code():
    assert set(SECTIONS) == set(kinds_in_the_code())


def test_the_table_at_the_top_lists_them_in_order():
    assert re.findall(r"^\|.*\| \[`(\w+)`\]\(#\1\) \|", PAGE, re.MULTILINE) == list(SECTIONS)


@pytest.mark.parametrize("kind", SECTIONS)
def test_each_has_a_sample_and_its_three_parts(kind):
    parts = re.findall(r"^\*\*([^*]+)\*\* ", SECTIONS[kind], re.MULTILINE)
    assert parts == ["What it means.", "What to do.", "When it is raised."]
    (sample,) = manual.blocks(SECTIONS[kind], "text")
    # The rest of a title can be a phase or a number, which the code fills in.
    title = re.match(r"1\. (Uneven|Outlier step|[^:]+)", sample)[1]
    assert f'"{title}' in CODE
