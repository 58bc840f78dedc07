//! Random forests (Breiman, 2001) and extremely randomised trees (Geurts et al., 2006).

use ndarray::ArrayView1;

use super::bootstrap::{Bootstrap, Urn};
use super::{fit, row_keys};
use crate::{Control, Dataset, Params, Result, Tree, memory, parallel};

/// Shared evenly among the trees. It dwarfs the work that each fit plans for itself.
const PLANNED_WORK: u64 = 1 << 60;

/// The outcome of [`fit_forest`].
#[derive(Debug)]
pub struct GrownForest {
    /// A tree for each seed, in their order.
    pub trees: Vec<Tree>,
    /// With a bootstrap, what repeats each tree's draws from its seed.
    pub urn: Option<Urn>,
}

/// Grows a tree for each of the `seeds`, which takes the place of [`Params::seed`].
///
/// A tree depends on its own seed and on no other, so a forest can be grown in parts. The same
/// rows give the same trees in any order and on any number of threads.
pub fn fit_forest(
    data: &Dataset,
    params: &Params,
    bootstrap: Option<Bootstrap>,
    seeds: &[u64],
    control: &Control,
) -> Result<GrownForest> {
    let columns = data.table.shape()?.1;
    data.validate(params, columns)?;
    control.plan(PLANNED_WORK);
    let urn = bootstrap.map(|_| {
        let features = memory::collect(0..columns)?;
        Urn::of_rows(data, &row_keys(data.table.clone(), &features, data.weights, control)?)
    });
    let urn = urn.transpose()?;
    let grow = |seed| {
        let params = Params { seed, ..params.clone() };
        let tree = if let Some((bootstrap, urn)) = bootstrap.zip(urn.as_ref()) {
            let counts = urn.counts(bootstrap.draws, seed, control)?;
            let weights = bootstrap.weights(&counts, &data.targets)?;
            let weights = Some(ArrayView1::from(&weights));
            fit(&Dataset { weights, ..data.clone() }, &params, control)
        } else {
            fit(data, &params, control)
        };
        control.advance(PLANNED_WORK / seeds.len() as u64);
        tree
    };
    let mut trees = memory::with_capacity(seeds.len())?;
    for group in seeds.chunks(parallel::threads()) {
        trees.extend(parallel::map(group.to_vec(), grow)?);
    }
    Ok(GrownForest { trees, urn })
}
