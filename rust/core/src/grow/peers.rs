//! Agreeing on splits with the shards that hold the other columns.
//!
//! Every shard runs the same loop over the same nodes. For each batch of nodes they swap their
//! contenders, and then the holder of each winning column sends the split and a bit per row.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Learner;
use super::decide::Decision;
use super::node::Node;
use crate::split::Candidate;
use crate::{Error, Result, memory, parallel};

/// Sends this shard's message to all shards, and returns all of theirs, its own included.
pub type AllGather<'a> = dyn Fn(Vec<u8>) -> Result<Vec<Vec<u8>>> + Sync + 'a;

fn disagreement() -> Error {
    Error::Input("the shards disagree: they must share their rows, targets and parameters".into())
}

/// Swaps items, each tagged with its node's position among the `nodes`.
fn exchange<T: Serialize, R: DeserializeOwned>(
    peers: &AllGather,
    nodes: usize,
    items: Vec<(usize, T)>,
) -> Result<Vec<(usize, R)>> {
    let message = postcard::to_stdvec(&(nodes, items)).map_err(|_| disagreement())?;
    let mut received = Vec::new();
    for reply in peers(message)? {
        let (their_nodes, items): (usize, Vec<(usize, R)>) =
            postcard::from_bytes(&reply).map_err(|_| disagreement())?;
        if their_nodes != nodes || items.iter().any(|item| item.0 >= nodes) {
            return Err(disagreement());
        }
        memory::reserve(&mut received, items.len())?;
        received.extend(items);
    }
    Ok(received)
}

impl Learner<'_> {
    /// Gives each node the contenders of every shard.
    pub(super) fn agree(&self, nodes: &mut [Node]) -> Result<()> {
        let Some(peers) = self.job.peers else { return Ok(()) };
        let ours = nodes.iter().enumerate().flat_map(|(index, node)| {
            node.found.candidates().iter().map(move |candidate| (index, candidate))
        });
        for (index, candidate) in exchange::<_, Candidate>(peers, nodes.len(), ours.collect())? {
            nodes[index].found.offer(candidate);
        }
        Ok(())
    }

    /// How to split each node, or `None` for a leaf.
    pub(super) fn decide_all(&self, nodes: &[Node]) -> Result<Vec<Option<Decision>>> {
        let mut decisions =
            parallel::map(memory::collect(nodes.iter())?, |node| self.decide_anywhere(node))?;
        let Some(peers) = self.job.peers else { return Ok(decisions) };
        let ours =
            decisions.iter_mut().enumerate().filter_map(|(at, ours)| Some((at, ours.take()?)));
        for (index, decision) in exchange::<_, Decision>(peers, nodes.len(), ours.collect())? {
            let in_range = (decision.split.feature as usize) < self.job.n_features;
            if !in_range || !decision.sides.divides(nodes[index].len) {
                return Err(disagreement());
            }
            decisions[index] = Some(decision);
        }
        let mut pairs = nodes.iter().zip(&decisions);
        if pairs.any(|(node, decision)| self.winner(node).is_some() != decision.is_some()) {
            return Err(disagreement());
        }
        Ok(decisions)
    }
}
