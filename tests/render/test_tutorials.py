"""The tutorials print what they show, and draw the pictures that they link to.

Set OXCART_REDRAW=1 to write today's output and pictures into the docs, and then reread the pages.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from oxcart.cli import oxcart

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [
    "tutorial-first-tree",
    "tutorial-overfitting",
    "tutorial-rare-event",
    "tutorial-sign-off",
    "guide-time",
    "guide-exposure",
    "explaining",
    "command-line",
]
BLOCK = re.compile(r"```(python|console)\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.S)


def transcript(shown):
    """Each command with what it prints, unless the page leaves that out."""
    entries = []
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", shown, re.M):
        result = CliRunner().invoke(oxcart, shlex.split(command)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        entries.append(f"$ {command}\n{result.output if output else ''}")
    return "".join(entries)


def photograph(report, browser):
    """The top of a report, down to the end of its leaf table."""
    page = browser.new_page(viewport={"width": 1200, "height": 800})
    page.goto(report.as_uri())
    clip = {"x": 0, "y": 0, "width": 1200, "height": page.locator("#explore").bounding_box()["y"]}
    page.screenshot(path=report.with_suffix(".png"), clip=clip, full_page=True)


@pytest.mark.usefixtures("plt")
@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_what_its_code_gives(name, tmp_path, monkeypatch, capsys, request):
    path = DOCS / f"{name}.md"
    page = path.read_text(encoding="utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}

    def as_run(block):
        language, code, _ = block.groups()
        if language == "console":
            return f"```console\n{transcript(code)}```\n"
        exec(code, namespace)
        printed = capsys.readouterr().out.rstrip()
        return f"```python\n{code}```\n" + f"\n```text\n{printed}\n```\n" * bool(printed)

    today = BLOCK.sub(as_run, page)
    linked = set(re.findall(r"\(pictures/(.*?)\)", page))
    assert {picture.name for picture in tmp_path.glob("*.png")} == linked - {"report.png"}
    if not os.environ.get("OXCART_REDRAW"):
        assert today == page
        return
    path.write_text(today, encoding="utf-8")
    if (report := tmp_path / "report.html").exists():
        photograph(report, request.getfixturevalue("browser"))
    for picture in tmp_path.glob("*.png"):
        shutil.copy(picture, DOCS / "pictures")
