"""Follows the serving guide: its service, on loopback, and its small install."""

import datetime
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest

import oxcart

ROOT = Path(__file__).parent.parent


def block_with(words):
    guide = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w+\n(.*?)```", guide, flags=re.DOTALL)
    (block,) = [block for block in blocks if words in block]
    return block


@contextmanager
def serving(model, folder):
    (folder / "service.py").write_text(block_with("FastAPI"), encoding="utf-8")
    model.save(folder / "penguins.json")

    # The socket listens already, so the first request waits for the server to start.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "uvicorn", "service:app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(command, cwd=folder, pass_fds=[listener.fileno()])
    try:
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            yield client
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def penguins(tmp_path_factory):
    frame = pl.read_csv(ROOT / "examples" / "penguins.csv", null_values="NA")
    X = frame.drop("species")
    model = oxcart.DecisionTreeClassifier(max_depth=3).fit(X, frame["species"]).model_
    with serving(model, tmp_path_factory.mktemp("service")) as client:
        yield client, model, X


def test_it_answers_as_the_model_does(penguins):
    client, model, X = penguins
    rows = pl.concat([X[::30], X.filter(pl.col("bill_length_mm").is_null())])
    answers = [client.post("/predict", json=row).json() for row in rows.to_dicts()]
    assert answers == [
        {"prediction": label, "probabilities": dict(zip(model.classes, shares, strict=True))}
        for label, shares in zip(model.predict(rows), model.predict_proba(rows), strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "value"), [("bill_length_mm", "long"), ("island", 3), ("island", ...)]
)
def test_a_bad_or_absent_field_is_named(penguins, name, value):
    client, _, X = penguins
    row = {**X.row(0, named=True), name: value}
    answer = client.post("/predict", json={key: cell for key, cell in row.items() if cell != ...})
    assert answer.status_code == 422
    detail = answer.json()["detail"]
    assert name in (detail if isinstance(detail, str) else detail[0]["loc"])


def test_it_serves_a_regression_on_times(tmp_path):
    days = [datetime.date(2024, month, 1) for month in (1, 6, 6)]
    X = pl.DataFrame({"sold on": days, "at": [datetime.time(hour) for hour in (9, 9, 17)]})
    with serving(oxcart.DecisionTreeRegressor().fit(X, [1.5, 4, 5]).model_, tmp_path) as client:
        answer = client.post("/predict", json={"sold on": "2024-05-01", "at": "10:30"})
    assert answer.json() == {"prediction": 4.0}


@pytest.mark.skipif("OXCART_WHEEL" not in os.environ, reason="OXCART_WHEEL names no wheel")
def test_the_wheel_serves_with_numpy_alone(tmp_path):
    frame = oxcart.read_table(ROOT / "examples" / "penguins.csv")
    tree = oxcart.DecisionTreeClassifier().fit(frame.drop("species"), frame["species"])
    tree.save(tmp_path / "penguins.json")
    (tmp_path / "dist").mkdir()
    shutil.copy(os.environ["OXCART_WHEEL"], tmp_path / "dist")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    here = {"cwd": tmp_path, "check": True, "env": os.environ | {"PATH": path, "PYTHONPATH": ""}}
    subprocess.run(["bash", "-ec", block_with("--no-deps")], **here)

    program = block_with('== "Gentoo"') + (
        "row.update(island=' Biscoe ', year='2007')\n"
        "assert model.predict([list(row.values())]).tolist() == [model.predict_one(row)]\n"
        "import importlib.util\n"
        "assert not any(map(importlib.util.find_spec, ['polars', 'scipy', 'sklearn']))\n"
    )
    subprocess.run([tmp_path / "serving/bin/python", "-c", program], **here)
