"""Whatever ``oxcart fit`` reports can be had without the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices
from oxcart.workflow.local import fit_file
from oxcart.workflow.request import Request

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def fit(**options):
    request = Request(ColumnChoices(target="species"), **options)
    return fit_file(TableFile(PENGUINS, ReadOptions(), print), request)


@pytest.mark.parametrize(
    ("flags", "options"),
    [("", {}), ("--test 0.25 --cost Chinstrap=3", {"test_share": 0.25, "costs": {"Chinstrap": 3}})],
)
def test_the_summary_is_what_the_command_prints(flags, options):
    line = ["-m", "oxcart", "fit", PENGUINS, "-t", "species", "--json", *flags.split()]
    printed = subprocess.run([sys.executable, *line], capture_output=True, check=True).stdout
    assert json.loads(json.dumps(fit(**options).summary() | {"model": None})) == json.loads(printed)


def test_an_error_names_the_option_as_python_spells_it():
    with pytest.raises(ValueError, match=r"^class_weight names 'Emperor'"):
        fit(class_weight={"Emperor": 2})
