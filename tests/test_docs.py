"""Runs the examples of the README and of every page under docs/, and follows their links."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from oxcart import __all__ as public_names
from oxcart import dask
from oxcart.cli import oxcart

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def run_transcript(transcript):
    """Runs each `$ oxcart` line. It must succeed, unless the page shows it printing an error."""
    for entry in re.split(r"^\$ ", transcript.replace("\\\n", " "), flags=re.MULTILINE):
        command, _, shown = entry.partition("\n")
        if not command.startswith("oxcart"):
            continue
        done = CliRunner().invoke(oxcart, shlex.split(command)[1:], catch_exceptions=False)
        shows_error = bool(re.search(r"^error\b", shown, flags=re.IGNORECASE | re.MULTILINE))
        assert (done.exit_code != 0) == shows_error, f"{command}\n{done.output}"


@each_page
def test_examples_run(page, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    request.addfinalizer(lambda: plt.close("all"))

    namespace = {"__name__": "__main__"}
    for block in tokens_of(page):
        if block.info == "python":
            # The padding makes a traceback point at the page's own line.
            source = "\n" * (block.map[0] + 1) + block.content
            exec(compile(source, str(page), "exec"), namespace)
        elif block.info == "console":
            run_transcript(block.content)


def anchors_of(page):
    """The anchors that GitHub gives to a page's headings."""
    pairs = pairwise(tokens_of(page))
    headings = [text.content for opening, text in pairs if opening.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_links_lead_to_files_and_headings(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    links = {token.attrs.get("href") or token.attrs.get("src") or "" for token in inline}
    assert [link for link in links if ":" not in link and not leads_somewhere(page, link)] == []


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    own = set(public_names) - {"BaseDecisionTree", "__version__"}
    own |= {f"dask.{name}" for name in dask.__all__}
    assert set(re.findall(r"^::: oxcart\.(\S+)", pages, flags=re.MULTILINE)) == own


def test_the_overview_links_to_every_page():
    docs = ROOT / "docs"
    linked = re.findall(r"\]\((\S+?\.md)", (docs / "index.md").read_text(encoding="utf-8"))
    assert {docs / name for name in [*linked, "index.md"]} == set(docs.glob("**/*.md"))
