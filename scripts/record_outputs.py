"""Write the models, texts and exports of some tables to a folder, to compare two builds.

Usage: python scripts/record_outputs.py FOLDER TABLE...    The last column is the target.
"""

import hashlib
import sys
import warnings
from pathlib import Path

import oxcart

MOST_ROWS = 5_000


def estimators(classifies):
    task = "Classifier" if classifies else "Regressor"
    tree = getattr(oxcart, f"DecisionTree{task}")
    yield "default", getattr(oxcart, f"DecisionTree{task}CV")()
    yield "deep", tree(max_depth=8, criterion="entropy" if classifies else "absolute_error")
    yield "lookahead", tree(search="lookahead", max_leaf_nodes=12)
    yield "forest", getattr(oxcart, f"RandomForest{task}")(n_estimators=5)


def outputs(model, X, y):
    yield "onnx", hashlib.sha256(model.to_onnx().SerializeToString()).hexdigest()
    if isinstance(model, oxcart.Model):
        yield "rules", f"{model.rules()}\n{model.explain(X.row(0, named=True))}"
        yield "leaves", model.leaf_table(X, y).write_csv()
        yield "text", oxcart.export_text(model)
        yield "dot", oxcart.export_graphviz(model)
        yield "html", model.to_html(X, y)
        yield "py", model.to_python()
        for dialect in ("sqlite", "duckdb", "postgres"):
            yield dialect, model.to_sql(dialect)


def main(folder, *tables):
    warnings.simplefilter("ignore")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for table in map(Path, tables):
        rows = oxcart.read_table(table)
        rows = rows.gather_every(1 + len(rows) // MOST_ROWS).drop_nulls(rows.columns[-1])
        X, y = rows[:, :-1], rows[:, -1]
        for name, estimator in estimators(not y.dtype.is_numeric() or y.n_unique() <= 10):
            model, stem = estimator.set_params(random_state=0).fit(X, y).model_, table.name
            model.save(Path(folder, f"{stem}.{name}.model"))
            for form, text in outputs(model, X, y):
                Path(folder, f"{stem}.{name}.{form}").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
