"""Runs an export on a polars frame in the real engine, and compares it with the model."""

import datetime
import sqlite3

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl

from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

SQL_TYPES = {
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time",
    pl.Duration: "interval",
    pl.String: "text",
    pl.Enum: "text",
}


def classifier(X, y, **params):
    return DecisionTreeClassifier(**params).fit(X, y).model_


def regressor(X, y, **params):
    return DecisionTreeRegressor(**params).fit(X, y).model_


def memoriser(frame, **params):
    """A tree that gives each distinct row its own leaf."""
    return regressor(frame, np.arange(len(frame)) ** 2 / 7, **params)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def sql_type(dtype):
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    return SQL_TYPES[dtype.base_type()]


class Database:
    def load(self, frame, types=None):
        """Makes the table t. ``types`` overrides the columns' declarations."""
        types = types or [sql_type(dtype) for dtype in frame.dtypes]
        columns = ", ".join(map(" ".join, zip(map(quoted, frame.columns), types, strict=True)))
        self.connection.execute("DROP TABLE IF EXISTS t")
        self.connection.execute(f"CREATE TEMP TABLE t (row_position bigint, {columns})")
        self.insert(frame.with_row_index("row_position"))

    def select(self, expression):
        rows = self.connection.execute(f"SELECT {expression} FROM t ORDER BY row_position")
        return [value for (value,) in rows.fetchall()]

    def run(self, model, frame, types=None):
        self.load(frame, types)
        results = {"leaf": self.select(model.to_sql(self.name, "leaf"))}
        for position, target in enumerate(model.schema.targets):
            results["prediction", position] = self.select(model.to_sql(self.name, target=position))
            if target.classes:
                columns = [
                    self.select(model.to_sql(self.name, "probability", label, position))
                    for label in target.classes
                ]
                results["probabilities", position] = np.transpose(columns).tolist()
        return results


def as_sqlite_keeps(value):
    if isinstance(value, datetime.timedelta):
        hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}{str(rest)[1:]}"
    return str(value) if isinstance(value, datetime.date | datetime.time) else value


class SQLite(Database):
    name = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def insert(self, frame):
        rows = [list(map(as_sqlite_keeps, row)) for row in frame.rows()]
        self.connection.executemany(f"INSERT INTO t VALUES ({','.join('?' * frame.width)})", rows)


class DuckDB(Database):
    name = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute("SET TimeZone = 'Asia/Kathmandu'")

    def insert(self, frame):
        self.connection.from_arrow(frame.to_arrow()).insert_into("t")


class PostgreSQL(Database):
    name = "postgres"

    def __init__(self, connection):
        self.connection = connection
        connection.execute("SET TimeZone = 'Asia/Kathmandu'; SET jit = off")

    def insert(self, frame):
        with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)


class Python:
    name = "python"

    def run(self, model, frame):
        module = {}
        exec(model.to_python(), module)
        rows = frame.to_dicts()
        results = {"leaf": list(map(module["apply"], rows))}
        several = len(model.schema.targets) > 1
        for key, function in ("prediction", "predict"), ("probabilities", "predict_proba"):
            if function in module:
                given = list(map(module[function], rows))
                for position, output in enumerate(zip(*given, strict=True) if several else [given]):
                    results[key, position] = list(output)
        return results


class Onnx:
    name = "onnx"

    def session(self, model):
        exported = model.to_onnx()
        onnx.checker.check_model(exported, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(exported.SerializeToString(), options)

    def run(self, model, frame):
        session = self.session(model)
        inputs = session.get_inputs()
        if len(inputs[0].shape) == 2:
            feed = {"X": frame.cast(pl.Float64).to_numpy()}
        else:
            feed = {one.name: self.vector(frame.get_column(one.name), one.type) for one in inputs}
        results = {}
        for output, values in zip(session.get_outputs(), session.run(None, feed), strict=True):
            key, _, position = output.name.partition("_")
            results[key if key == "leaf" else (key, int(position or 0))] = values.tolist()
        return results

    def vector(self, series, onnx_type):
        if onnx_type == "tensor(string)":
            return series.cast(pl.String).fill_null("not a level").to_numpy()
        if series.dtype == pl.Time:
            series = series.to_physical() // 1000
        dtype = pl.Int64 if onnx_type == "tensor(int64)" else pl.Float64
        return series.to_physical().cast(dtype).to_numpy()


def expected_of(model, frame):
    X = frame if model.schema.named else frame.to_numpy()
    results = {"leaf": model.apply(X).tolist()}
    several = len(model.schema.targets) > 1
    for position, target in enumerate(model.schema.targets):
        predicted = model.predict(X)
        results["prediction", position] = (predicted.T[position] if several else predicted).tolist()
        if target.classes:
            shares = model.predict_proba(X)
            results["probabilities", position] = (shares[position] if several else shares).tolist()
    return results


def assert_agrees(engine, model, frame, *types):
    assert engine.run(model, frame, *types) == expected_of(model, frame)
