//! Reading the parameters of a fit from a dict.

use oxcart::{Criterion, Lookahead, Monotonic, Objective, Params, Scoring, Splitter, Strategy};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

fn unknown(what: &str, name: impl std::fmt::Debug) -> PyErr {
    PyValueError::new_err(format!("unknown {what} {name:?}"))
}

pub fn read(settings: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::default();
    for (key, value) in settings {
        match key.extract()? {
            "criterion" => params.criterion = criterion(value.extract()?)?,
            "splitter" => params.splitter = splitter(value.extract()?)?,
            "max_depth" => params.max_depth = value.extract()?,
            "min_samples_split" => params.min_samples_split = value.extract()?,
            "min_samples_leaf" => params.min_samples_leaf = value.extract()?,
            "min_weight_fraction_leaf" => params.min_weight_fraction_leaf = value.extract()?,
            "max_features" => params.max_features = value.extract()?,
            "max_leaf_nodes" => params.max_leaf_nodes = value.extract()?,
            "min_impurity_decrease" => params.min_impurity_decrease = value.extract()?,
            "ccp_alpha" => params.ccp_alpha = value.extract()?,
            "monotonic" => {
                let signs: Vec<i64> = value.extract()?;
                params.monotonic = signs.into_iter().map(monotonic).collect::<PyResult<_>>()?;
            }
            "categorical" => params.categorical = value.extract()?,
            "category_penalty" => params.category_penalty = value.extract()?,
            "lookahead" => {
                params.lookahead = value.extract::<Option<_>>()?.map(lookahead).transpose()?
            }
            "draws_ties" => params.draws_ties = value.extract()?,
            "seed" => params.seed = value.extract()?,
            "strategy" => params.strategy = strategy(value.cast()?)?,
            other => return Err(unknown("parameter", other)),
        }
    }
    Ok(params)
}

fn criterion(name: &str) -> PyResult<Criterion> {
    Ok(match name {
        "gini" => Criterion::Gini,
        "entropy" => Criterion::Entropy,
        "squared_error" => Criterion::SquaredError,
        "absolute_error" => Criterion::AbsoluteError,
        "poisson" => Criterion::Poisson,
        other => return Err(unknown("criterion", other)),
    })
}

/// The loss behind one of scikit-learn's names for a score.
pub fn scoring(name: &str) -> PyResult<Scoring> {
    Ok(match name {
        "neg_brier_score" => Scoring::Brier,
        "neg_log_loss" => Scoring::LogLoss,
        "accuracy" => Scoring::Misclassification,
        "neg_mean_squared_error" => Scoring::SquaredError,
        "neg_mean_absolute_error" => Scoring::AbsoluteError,
        "neg_mean_poisson_deviance" => Scoring::Poisson,
        other => return Err(unknown("scoring", other)),
    })
}

/// The steps of a fit that would take `greedy` of them. A search can be long on any table.
pub fn steps(greedy: usize, params: &Params) -> usize {
    params.lookahead.map_or(greedy, |_| usize::MAX)
}

fn lookahead((effort, objective): (f64, String)) -> PyResult<Lookahead> {
    let objective = match objective.as_str() {
        "impurity" => Objective::Impurity,
        "error" => Objective::Error,
        other => return Err(unknown("objective", other)),
    };
    Ok(Lookahead { effort, objective })
}

fn splitter(name: &str) -> PyResult<Splitter> {
    match name {
        "best" => Ok(Splitter::Best),
        "random" => Ok(Splitter::Random),
        other => Err(unknown("splitter", other)),
    }
}

fn monotonic(sign: i64) -> PyResult<Monotonic> {
    match sign {
        -1 => Ok(Monotonic::Decreasing),
        0 => Ok(Monotonic::Free),
        1 => Ok(Monotonic::Increasing),
        other => Err(unknown("monotonic constraint", other)),
    }
}

fn strategy(settings: &Bound<'_, PyDict>) -> PyResult<Strategy> {
    let mut strategy = Strategy::default();
    for (key, value) in settings {
        match key.extract()? {
            "presort" => strategy.presort = value.extract()?,
            "screen" => strategy.screen = value.extract()?,
            "pair_rows" => strategy.pair_rows = value.extract()?,
            "block_rows" => strategy.block_rows = value.extract()?,
            "buckets" => strategy.buckets = value.extract()?,
            "subtree_rows" => strategy.subtree_rows = value.extract()?,
            "vector_bits" => strategy.vector_bits = value.extract()?,
            other => return Err(unknown("strategy", other)),
        }
    }
    Ok(strategy)
}
