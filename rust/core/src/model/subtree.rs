//! Making a smaller tree by turning split nodes into leaves.

use crate::{ClassWeights, Node, Result, Tree, Values, memory};

impl Tree {
    /// The tree, in preorder, with a leaf wherever `collapses`. A regression leaf takes its
    /// numbers from the node `value_from` it.
    pub(super) fn subtree(
        &self,
        collapses: impl Fn(usize) -> bool,
        value_from: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let (mut nodes, mut origins) = (Vec::<Node>::new(), Vec::new());
        let mut pending = vec![(0, None::<(usize, usize)>)];
        while let Some((origin, parent)) = pending.pop() {
            let (node, id) = (&self.nodes()[origin], nodes.len());
            if let Some((parent, side)) = parent {
                nodes[parent].children[side] = id as u32;
            }
            let branches = node.branches().filter(|_| !collapses(origin));
            let split = branches.and_then(|_| node.split.clone());
            memory::push(&mut nodes, Node { split, children: [0; 2], ..*node })?;
            memory::push(&mut origins, origin)?;
            if let Some([left, right]) = branches {
                memory::reserve(&mut pending, 2)?;
                pending.extend([(right, Some((id, 1))), (left, Some((id, 0)))]);
            }
        }
        let values = match self.values() {
            Values::Classes(weights) => Values::Classes(self.regroup(weights, &nodes, &origins)?),
            &Values::Numbers { n_outputs, ref values } => {
                let mut kept = memory::with_capacity(nodes.len() * n_outputs)?;
                for (node, &origin) in nodes.iter().zip(&origins) {
                    let source = if node.split.is_none() { value_from(origin) } else { origin };
                    kept.extend(&values[source * n_outputs..][..n_outputs]);
                }
                Values::Numbers { n_outputs, values: kept }
            }
        };
        Ok(Self::new(self.criterion(), self.n_features(), nodes, values))
    }

    /// The class weights of the leaves among `nodes`, which were `origins` in this tree.
    fn regroup(
        &self,
        old: &ClassWeights,
        nodes: &[Node],
        origins: &[usize],
    ) -> Result<ClassWeights> {
        let mut starts = memory::with_capacity(nodes.len() + 1)?;
        let (mut classes, mut weights) = (Vec::new(), Vec::new());
        starts.push(0);
        for (node, &origin) in nodes.iter().zip(origins) {
            let mut keep = |id, (own_classes, own_weights): (&[u32], &[f64])| {
                if id == origin {
                    memory::reserve(&mut classes, own_classes.len())?;
                    memory::reserve(&mut weights, own_weights.len())?;
                    classes.extend(own_classes);
                    weights.extend(own_weights);
                }
                Ok(())
            };
            if self.nodes()[origin].split.is_none() {
                keep(origin, old.of_leaf(origin))?;
            } else if node.split.is_none() {
                self.tally(origin, keep)?;
            }
            starts.push(classes.len());
        }
        let constrained = (old.constrained.as_ref())
            .map(|all| memory::collect(origins.iter().map(|&origin| all[origin])))
            .transpose()?;
        Ok(ClassWeights { n_classes: old.n_classes.clone(), starts, classes, weights, constrained })
    }

    /// Merges every subtree whose leaves all predict the same classes or numbers.
    /// Predictions stay as they are; probabilities become those of the merged rows.
    pub fn simplify(&self) -> Result<Self> {
        let (predictions, width) = (self.predictions()?, self.n_outputs());
        let of = |node: usize| &predictions[node * width..][..width];
        // A leaf that predicts what all the leaves under the node do, if they agree.
        let mut speaker = memory::collect((0..self.nodes().len()).map(Some))?;
        for (node, [left, right]) in self.forks().rev() {
            speaker[node] =
                speaker[left].filter(|&leaf| speaker[right].is_some_and(|it| of(it) == of(leaf)));
        }
        // Clipping can give a node another class than its leaves have.
        let regression = matches!(self.values(), Values::Numbers { .. });
        self.subtree(
            |node| speaker[node].is_some_and(|leaf| regression || of(leaf) == of(node)),
            |node| speaker[node].unwrap_or(node),
        )
    }
}
