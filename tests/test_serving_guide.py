"""Starts the serving guide's service on loopback, and calls it."""

import datetime
import re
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


@contextmanager
def serving(model, folder):
    guide = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", guide, flags=re.DOTALL)
    (source,) = [block for block in blocks if "FastAPI" in block]
    (folder / "service.py").write_text(source, encoding="utf-8")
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
    ("name", "value"), [("bill_length_mm", "long"), ("island", 3), ("sex", ...)]
)
def test_a_bad_or_absent_field_is_named(penguins, name, value):
    client, _, X = penguins
    row = {**X.row(0, named=True), name: value}
    answer = client.post("/predict", json={key: cell for key, cell in row.items() if cell != ...})
    assert answer.status_code == 422
    detail = answer.json()["detail"]
    assert name in (detail if isinstance(detail, str) else detail[0]["loc"])


def test_it_serves_a_regression_on_dates(tmp_path):
    X = pl.DataFrame({"sold on": [datetime.date(2024, 1, 1), datetime.date(2024, 6, 1)]})
    with serving(oxcart.DecisionTreeRegressor().fit(X, [1.5, 4.0]).model_, tmp_path) as client:
        answer = client.post("/predict", json={"sold on": "2024-05-01"})
    assert answer.json() == {"prediction": 4.0}
