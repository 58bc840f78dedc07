//! The model file, and between `oxcart.schema.types`'s tuples and the core's schema.

use oxcart::model::{self, Encoding, Feature, Kind, Scalar, Schema, Target};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyString, PyTuple};
use pythonize::{PythonizeTypes, PythonizeUnnamedMappingAdapter, pythonize, pythonize_custom};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::calendar::parts_of;
use crate::errors::to_python;
use crate::fitted::{PyFitted, to_object};
use crate::input::parse;

pub fn kind_of(column: &Bound<'_, PyAny>) -> PyResult<Kind> {
    parse("kind of column", &column.getattr("kind")?)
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

/// The struct with the fields of a named tuple. This and [`write_record`] do not serve for columns
/// and targets, whose infinite or huge levels need [`Scalar::Spelled`].
fn read_record<T: DeserializeOwned>(record: &Bound<'_, PyAny>) -> PyResult<T> {
    parse(record.get_type().name()?.to_str()?, &record.call_method0("_asdict")?)
}

fn read_optional_record<T: DeserializeOwned>(record: &Bound<'_, PyAny>) -> PyResult<Option<T>> {
    (!record.is_none()).then(|| read_record(record)).transpose()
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
            calendar: parts_of(column)?,
            flag: column.getattr("flag")?.extract()?,
            missing_share: column.getattr("missing_share")?.extract()?,
        })
    })?;
    let targets = each(schema, "targets", |target| {
        let classifies = !target.getattr("classes")?.is_none();
        Ok(Target {
            name: target.getattr("name")?.extract()?,
            classes: classifies.then(|| each(target, "classes", read_scalar)).transpose()?,
            dtype: target.getattr("dtype")?.extract()?,
            class_weights: target.getattr("class_weights")?.extract()?,
            exposure: target.getattr("exposure")?.extract()?,
            whole: target.getattr("whole")?.extract()?,
        })
    })?;
    let reading = read_optional_record(&schema.getattr("reading")?)?;
    let search = read_optional_record(&schema.getattr("search")?)?;
    let scores = each(schema, "scores", read_record)?;
    let (named, support) = (schema.getattr("named")?, schema.getattr("support")?);
    Ok(Schema {
        columns,
        targets,
        named: named.extract()?,
        reading,
        scores,
        support: support.extract()?,
        search,
    })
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
        Scalar::Spelled { number } if number.ends_with("inf") => {
            py.get_type::<PyFloat>().call1((number,))
        }
        Scalar::Spelled { number } => py.get_type::<PyInt>().call1((number,)),
        plain => Ok(pythonize(py, plain)?),
    })
}

/// Makes tuples of lists, since a schema is hashed.
struct Tuples;

impl PythonizeTypes for Tuples {
    type Map = PyDict;
    type NamedMap = PythonizeUnnamedMappingAdapter<PyDict>;
    type List = PyTuple;
}

/// The named tuple of this `class` with the fields of a struct.
fn write_record<'py>(
    class: &Bound<'py, PyAny>,
    record: &impl Serialize,
) -> PyResult<Bound<'py, PyAny>> {
    class.call((), Some(pythonize_custom::<Tuples, _>(class.py(), record)?.cast()?))
}

fn write_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let types = py.import("oxcart.schema.types")?;
    let column_class = types.getattr("Column")?;
    let columns = tuple_of(py, &schema.columns, |column| {
        let Feature { name, kind, levels, time_zone, whole, has_missing, calendar, .. } = column;
        let (kind, levels) = (pythonize(py, kind)?, write_scalars(py, levels)?);
        let calendar = pythonize_custom::<Tuples, _>(py, calendar)?;
        let (flag, share) = (column.flag, column.missing_share);
        column_class.call1((
            name,
            kind,
            levels,
            time_zone,
            whole,
            has_missing,
            calendar,
            flag,
            share,
        ))
    })?;
    let targets = tuple_of(py, &schema.targets, |target| {
        let Target { name, classes, dtype, class_weights, exposure, whole } = target;
        let classes = classes.as_ref().map(|classes| write_scalars(py, classes)).transpose()?;
        let factors = class_weights.as_ref().map(|all| PyTuple::new(py, all)).transpose()?;
        types.call_method1("Target", (name, classes, dtype, factors, exposure, whole))
    })?;
    let reading = schema.reading.as_ref().map(|it| write_record(&types.getattr("Reading")?, it));
    let scores = tuple_of(py, &schema.scores, |it| write_record(&types.getattr("Score")?, it))?;
    let (reading, support) = (reading.transpose()?, PyTuple::new(py, &schema.support)?);
    let search = schema.search.as_ref().map(|it| write_record(&types.getattr("Search")?, it));
    let fields = (columns, targets, schema.named, reading, scores, support, search.transpose()?);
    types.call_method1("Schema", fields)
}

#[pyfunction]
#[pyo3(signature = (model, schema, for_pickle=false))]
pub fn encode_model<'py>(
    model: &Bound<'py, PyFitted>,
    schema: Option<&Bound<'py, PyAny>>,
    for_pickle: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let schema = schema.map(read_schema).transpose()?;
    let (py, fitted) = (model.py(), &model.get().0);
    let encoding = if for_pickle { Encoding::Pickle } else { Encoding::File };
    let data = py.detach(|| model::encode(fitted, schema.as_ref(), encoding)).map_err(to_python)?;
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
    Ok((to_object(py, fitted)?, schema.map(|schema| write_schema(py, &schema)).transpose()?))
}
