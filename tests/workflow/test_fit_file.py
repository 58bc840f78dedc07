"""Whatever ``oxcart fit`` reports can be had without the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import oxcart

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--test 0.25 --cost Chinstrap=3", {"test": 0.25, "costs": {"Chinstrap": 3}}),
        (f"--test {PENGUINS} --max-depth 3", {"test": PENGUINS, "max_depth": 3}),
        ("--trees 10 --drop year", {"trees": 10, "drop": "year"}),
        ("--prune none --missing Dream", {"prune": "none", "missing": "Dream"}),
    ],
)
def test_the_summary_and_the_model_are_those_of_the_command(flags, options, tmp_path):
    line = ["-m", "oxcart", "fit", PENGUINS, "-t", "species", "--json", "-o", tmp_path / "m.json"]
    printed = subprocess.run([sys.executable, *line, *flags.split()], capture_output=True).stdout
    fitted = oxcart.fit_file(PENGUINS, "species", **options)
    summary = fitted.summary() | {"model": str(tmp_path / "m.json")}
    assert json.loads(json.dumps(summary)) == json.loads(printed)
    fitted.model.save(tmp_path / "own.json")
    assert (tmp_path / "own.json").read_bytes() == (tmp_path / "m.json").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_weight": {"Emperor": 2}}, "^class_weight names 'Emperor'"),
        ({"test": 2.5}, "^test must be"),
        ({"rule": "best"}, "^rule must be"),
        ({"task": "ranking"}, "^task must be"),
        ({"trees": 5, "leaves": 4}, "^Give trees or leaves"),
        ({"depth": 3}, "no option 'depth'"),
    ],
)
def test_an_error_names_the_option_as_python_spells_it(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        oxcart.fit_file(PENGUINS, "species", **options)
