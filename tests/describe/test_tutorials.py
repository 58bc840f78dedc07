"""The tutorials print what they show, and draw the pictures that they link to.

To redraw the pictures, set OXCART_REDRAW=1.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


@pytest.mark.usefixtures("plt")
@pytest.mark.parametrize("name", ["tutorial-first-tree", "tutorial-overfitting", "explaining"])
def test_a_page_shows_what_its_code_gives(name, tmp_path, monkeypatch, capsys):
    page = (DOCS / f"{name}.md").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, shown in re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.S):
        exec(code, namespace)
        assert capsys.readouterr().out.strip() == shown.strip()

    drawn = {path.name for path in tmp_path.glob("*.png")}
    assert drawn == set(re.findall(r"\(pictures/(.*?)\)", page)) - {"page.png"}
    if os.environ.get("OXCART_REDRAW"):
        for picture in drawn:
            shutil.copy(picture, DOCS / "pictures")
