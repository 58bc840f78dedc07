//! The model file, and between `oxcart.schema.types`'s tuples and the core's schema.

use oxcart::model::{
    self, Encoding, Feature, Fitted, Kind, Reading, Scalar, Schema, Score, Target,
};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple};

use crate::errors::to_python;
use crate::forest::PyForest;
use crate::tree::PyTree;

const KINDS: [(&str, Kind); 9] = [
    ("float32", Kind::Float32),
    ("number", Kind::Number),
    ("boolean", Kind::Boolean),
    ("date", Kind::Date),
    ("datetime", Kind::Datetime),
    ("time", Kind::Time),
    ("duration", Kind::Duration),
    ("category", Kind::Category),
    ("ordered", Kind::Ordered),
];

pub fn kind_of(column: &Bound<'_, PyAny>) -> PyResult<Kind> {
    let name: String = column.getattr("kind")?.extract()?;
    let known = KINDS.iter().find(|(known, _)| *known == name).map(|&(_, kind)| kind);
    known.ok_or_else(|| PyValueError::new_err(format!("{name:?} is not a kind of column")))
}

/// Converts each item of the iterable `owner.name`.
pub fn each<'py, T>(
    owner: &Bound<'py, PyAny>,
    name: &str,
    convert: impl Fn(&Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    owner.getattr(name)?.try_iter()?.map(|item| convert(&item?)).collect()
}

fn read_scalar(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let spelled = || Ok(Scalar::Spelled { number: value.str()?.extract()? });
    if value.is_instance_of::<PyString>() {
        value.extract().map(Scalar::Text)
    } else if value.is_instance_of::<PyBool>() {
        value.extract().map(Scalar::Bool)
    } else if value.is_instance_of::<PyInt>() {
        let unsigned = |_| value.extract().map(Scalar::Unsigned);
        value.extract().map(Scalar::Int).or_else(unsigned).or_else(|_| spelled())
    } else {
        let number = value.cast::<PyFloat>()?.value();
        if number.is_finite() { Ok(Scalar::Float(number)) } else { spelled() }
    }
}

fn read_schema(schema: &Bound<'_, PyAny>) -> PyResult<Schema> {
    let columns = each(schema, "columns", |column| {
        Ok(Feature {
            name: column.getattr("name")?.extract()?,
            kind: kind_of(column)?,
            levels: each(column, "levels", read_scalar)?,
            time_zone: column.getattr("time_zone")?.extract()?,
            whole: column.getattr("whole")?.extract()?,
            has_missing: column.getattr("has_missing")?.extract()?,
        })
    })?;
    let targets = each(schema, "targets", |target| {
        let classifies = !target.getattr("classes")?.is_none();
        Ok(Target {
            name: target.getattr("name")?.extract()?,
            classes: classifies.then(|| each(target, "classes", read_scalar)).transpose()?,
            dtype: target.getattr("dtype")?.extract()?,
            class_weights: target.getattr("class_weights")?.extract()?,
        })
    })?;
    let reading = schema.getattr("reading")?.extract::<Option<_>>()?.map(
        |(missing, not_missing, numeric, units, separator, decimal, day_first)| Reading {
            missing,
            not_missing,
            numeric,
            units,
            separator,
            decimal,
            day_first,
        },
    );
    let scores = each(schema, "scores", |score| {
        let (name, value, source, rows, baseline, error) = score.extract()?;
        Ok(Score { name, value, source, rows, baseline, error })
    })?;
    Ok(Schema { columns, targets, named: schema.getattr("named")?.extract()?, reading, scores })
}

fn tuple_of<'py, T>(
    py: Python<'py>,
    items: &[T],
    convert: impl Fn(&T) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, items.iter().map(convert).collect::<PyResult<Vec<_>>>()?)
}

fn write_scalars<'py>(py: Python<'py>, scalars: &[Scalar]) -> PyResult<Bound<'py, PyTuple>> {
    tuple_of(py, scalars, |scalar| match scalar {
        Scalar::Bool(value) => value.into_bound_py_any(py),
        Scalar::Int(value) => value.into_bound_py_any(py),
        Scalar::Unsigned(value) => value.into_bound_py_any(py),
        Scalar::Float(value) => value.into_bound_py_any(py),
        Scalar::Text(value) => value.into_bound_py_any(py),
        Scalar::Spelled { number } if number.ends_with("inf") => {
            py.get_type::<PyFloat>().call1((number,))
        }
        Scalar::Spelled { number } => py.get_type::<PyInt>().call1((number,)),
    })
}

fn write_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let types = py.import("oxcart.schema.types")?;
    let columns = tuple_of(py, &schema.columns, |column| {
        let Feature { name, kind, levels, time_zone, whole, has_missing } = column;
        let kind = KINDS.iter().find(|(_, known)| known == kind).map(|(name, _)| name);
        types.call_method1(
            "Column",
            (name, kind, write_scalars(py, levels)?, time_zone, whole, has_missing),
        )
    })?;
    let targets =
        tuple_of(py, &schema.targets, |Target { name, classes, dtype, class_weights }| {
            let classes = classes.as_ref().map(|classes| write_scalars(py, classes)).transpose()?;
            let factors = class_weights.as_ref().map(|all| PyTuple::new(py, all)).transpose()?;
            types.call_method1("Target", (name, classes, dtype, factors))
        })?;
    let reading = schema.reading.as_ref().map(|reading| {
        let fields = (
            PyTuple::new(py, &reading.missing)?,
            PyTuple::new(py, &reading.not_missing)?,
            PyTuple::new(py, &reading.numeric)?,
            PyTuple::new(py, &reading.units)?,
            reading.separator,
            reading.decimal,
            reading.day_first,
        );
        types.call_method1("Reading", fields)
    });
    let scores = tuple_of(py, &schema.scores, |score| {
        let Score { name, value, source, rows, baseline, error } = score;
        types.call_method1("Score", (name, value, source, rows, baseline, error))
    })?;
    types.call_method1("Schema", (columns, targets, schema.named, reading.transpose()?, scores))
}

/// The core's side of a `Tree` or a `Forest`.
pub fn fitted(object: &Bound<'_, PyAny>) -> PyResult<Fitted> {
    match object.cast::<PyForest>() {
        Ok(forest) => Ok(Fitted::Forest(forest.get().0.clone())),
        Err(_) => Ok(Fitted::Tree(object.cast::<PyTree>()?.get().0.clone())),
    }
}

#[pyfunction]
#[pyo3(signature = (model, schema, for_pickle=false))]
pub fn encode_model<'py>(
    model: &Bound<'py, PyAny>,
    schema: Option<&Bound<'py, PyAny>>,
    for_pickle: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let schema = schema.map(read_schema).transpose()?;
    let (py, fitted) = (model.py(), fitted(model)?);
    let encoding = if for_pickle { Encoding::Pickle } else { Encoding::File };
    let data =
        py.detach(|| model::encode(&fitted, schema.as_ref(), encoding)).map_err(to_python)?;
    // Unlike `PyBytes::new`, this raises MemoryError.
    PyBytes::new_with(py, data.len(), |bytes| {
        bytes.copy_from_slice(&data);
        Ok(())
    })
}

#[pyfunction]
pub fn decode_model<'py>(
    py: Python<'py>,
    data: &[u8],
) -> PyResult<(Bound<'py, PyAny>, Option<Bound<'py, PyAny>>)> {
    let (fitted, schema) = py.detach(|| model::decode(data)).map_err(to_python)?;
    let model = match fitted {
        Fitted::Tree(tree) => PyTree(tree).into_bound_py_any(py)?,
        Fitted::Forest(forest) => PyForest(forest).into_bound_py_any(py)?,
    };
    Ok((model, schema.map(|schema| write_schema(py, &schema)).transpose()?))
}
