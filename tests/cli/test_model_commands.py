"""show, explain and export, and the program as a process."""

import os
import runpy
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import oxcart


def test_show_prints_the_tree_or_the_rules(run, model):
    assert oxcart.export_text(model) in run("show model.json --sklearn").stdout
    top = run("show model.json --max-depth 1").stdout
    assert top.count("|- ") == 2 and f" {model.nodes.n_node_samples[1]} " in top
    assert run("show model.json --rules").stdout.splitlines() == list(map(str, model.rules()))
    assert run.json("show model.json")["classes"] == ["Adelie", "Chinstrap", "Gentoo"]


@pytest.mark.parametrize(
    ("suffix", "mark"),
    [
        ("png", b"\x89PNG"),
        ("svg", b"<svg"),
        ("html", b"<html"),
        ("dot", b"digraph"),
        ("txt", b"|-"),
    ],
)
def test_show_writes_each_format(run, model, suffix, mark):
    if suffix in ("png", "svg"):
        pytest.importorskip("matplotlib")
    run(f"show model.json -o tree.{suffix}")
    assert mark in Path(f"tree.{suffix}").read_bytes()[:400]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show penguins.csv", "model"),
        ("show model.json -o tree.doc", "must end in"),
        ("export model.json", "Choose --to"),
        ("export model.json --to sqlite --probability Emperor", "the classes are 'Adelie'"),
        ("export model.json --to sqlite -o model.json", "is an input"),
        ("explain model.json penguins.csv --row 345", "the table has 344 rows"),
        ("explain model.json --set year=2007", "asks for 'flipper_length_mm'"),
        ("explain model.json --set year=soon", "--set has 'soon' in column 'year'"),
    ],
)
def test_mistakes(run, model, line, message):
    assert message in run.error(line)


def test_explain_follows_a_row_of_a_file_or_typed_values(run, model, penguins):
    row = penguins.row(199, named=True)
    assert run("explain model.json penguins.csv --row 200").stdout == (
        f"Row 200\n{model.explain(row)}\n"
    )
    changed = f"{model.explain(row | {'flipper_length_mm': 190})}\n"
    assert changed in run("explain model.json penguins.csv -r 200 -s flipper_length_mm=190").stdout
    typed = " ".join(f"--set {name}={row[name]}" for name in model.feature_names)
    assert run(f"explain model.json {typed}").stdout == f"{model.explain(row)}\n"


def test_contributions_start_from_the_class_share(run, model):
    text = run("explain model.json penguins.csv --row 4 --shap").stdout
    assert f"probability of Adelie, from its average of {152 / 344:.4g}" in text


def test_exports_predict_as_the_model_does(run, model, penguins):
    expected = model.predict(penguins).tolist()
    run("export model.json -o tree.py")
    predict = runpy.run_path("tree.py")["predict"]
    assert [predict(row) for row in penguins.to_dicts()] == expected

    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(penguins.columns)})")
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * 8)})", penguins.rows())
    label = run("export model.json --to sqlite").stdout
    share = run("export model.json --to sqlite --probability Gentoo").stdout
    leaf = run("export model.json --to sqlite --leaf").stdout
    found = database.execute(f"SELECT {label}, {share}, {leaf} FROM t").fetchall()
    database.close()
    shares, leaves = model.predict_proba(penguins)[:, 2], model.apply(penguins)
    assert found == list(zip(expected, shares, leaves, strict=True))


def test_sql_for_one_of_several_outputs(run, penguins):
    X, y = penguins.select("year"), penguins.select("island", "species")
    model = oxcart.DecisionTreeClassifier().fit(X, y).model_
    model.save("model.json")
    assert "--target must name" in run.error("export model.json --to duckdb")
    found = run("export model.json --to duckdb --target species --probability Gentoo").stdout
    assert found.strip() == model.to_sql("duckdb", "probability", "Gentoo", "species").strip()


def test_onnx_is_written_whole(run, model):
    onnx = pytest.importorskip("onnx")
    run("export model.json -o tree.onnx")
    assert onnx.load("tree.onnx") == model.to_onnx()


def test_no_command_imports_scikit_learn(run):
    script = """
import sys
from oxcart.cli import oxcart
for line in sys.argv[1:]:
    oxcart(line.split(), standalone_mode=False)
sys.exit(", ".join({"sklearn", "scipy", "pandas", "matplotlib"} & set(sys.modules)) or None)
"""
    lines = [
        "fit penguins.csv -t species -o m",
        *(f"{command} m penguins.csv" for command in ("predict", "evaluate", "explain")),
        *("show m", "show m --rules", "show m -o t.html", "show m -o t.dot", "export m -o t.py"),
    ]
    subprocess.run([sys.executable, "-c", script, *lines], check=True, stdout=subprocess.DEVNULL)


def test_jobs_limits_the_reading_too(run):
    script = """
import atexit, sys
from oxcart.cli import main
atexit.register(lambda: print(sys.modules["polars"].thread_pool_size()))
main()
"""
    line = "fit penguins.csv -t species --json -j 1"
    output = subprocess.check_output([sys.executable, "-c", script, *line.split()], text=True)
    assert output.split()[-1] == "1"


def test_ctrl_c_leaves_the_old_output(run, model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(oxcart.Model, "predict", interrupt)
    Path("out.csv").write_text("old")
    result = run.attempt("predict model.json penguins.csv -o out.csv")
    assert (result.exit_code, result.stderr) == (130, "Interrupted.\n")
    assert sorted(os.listdir()) == ["model.json", "out.csv", "penguins.csv"]
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("line", ["fit t.csv -t y", "predict m t.csv --keep-all", "fit t.csv -t z"])
def test_a_terminal_gets_no_control_codes_from_the_data(run, line):
    pty = pytest.importorskip("pty")
    title = "\x1b]0;title\x07"
    Path("t.csv").write_text(f"x{title},y\n" + f"a{title},b{title}\nc,d\n" * 10)
    run("fit t.csv -t y -o m")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "oxcart", *line.split()]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        try:
            while more := screen.read(4096):
                shown += more
        except OSError:
            pass  # Linux reports the other end's closing as an error.
    assert rb"\x1b]0;title\x07" in shown
    assert title.encode() not in shown and b"Traceback" not in shown
