//! Prints the splits and the predictions of seeded random fits, which `scripts/test-platforms`
//! compares between processors and vector widths.
//!
//! Gains and impurities are left out, since `ln` differs in its last bit between systems.

#[allow(dead_code)]
#[path = "../tests/learner/cases.rs"]
mod cases;

use cases::Case;
use oxcart::model::Forest;
use oxcart::{Bootstrap, Control, Criterion, Draws, Lookahead, Objective, Ranking, Result, Tree};

fn print(name: &str, case: &Case, trees: Vec<Tree>) -> Result<()> {
    println!("{name} {}", case.params.seed);
    for tree in &trees {
        for split in (0..tree.node_count()).map(|node| tree.split(node)) {
            println!("{:?}", split.map(|it| (it.feature, it.rule, it.missing_left)));
        }
    }
    let (forest, control) = (Forest::new(trees)?, &Control::default());
    println!("{:?}", forest.predict_values(&case.x.view().into(), control)?);
    println!(
        "{:?}",
        forest.shap_values(
            &case.x.slice(ndarray::s![..2, ..]).into(),
            Default::default(),
            control
        )?
    );
    Ok(())
}

fn main() -> Result<()> {
    for seed in 0..240 {
        let (rows, columns) = [(600, 6), (150, 60), (600, 20), (5_000, 4)][seed as usize % 4];
        let mut case = Case::of_size(seed, rows, columns).with_more_params();
        print("tree", &case, vec![case.fit()])?;
        // A sample of counts may draw nothing but zeros.
        if seed % 3 == 0 && case.params.criterion != Criterion::Poisson {
            case.params.max_depth = (seed % 2 == 0).then_some(4);
            let (data, control) = (case.dataset(case.x.view().into()), &Control::default());
            let draws = Draws { rows: case.x.nrows() as u32, reserves: false };
            let bootstrap =
                Bootstrap { draws, balanced: false, groups: None, chooses_node_size: false };
            let ranking = Ranking::new(&data, &case.params, control)?;
            let grown = oxcart::fit_forest(
                &data,
                ranking,
                &case.params,
                Some(bootstrap),
                &[1, 2, 3],
                control,
            )?;
            print("forest", &case, grown.trees)?;
        }
        let mut case = Case::new(seed, 200);
        if seed % 4 == 0 && case.y.ncols() == 1 && case.params.criterion != Criterion::AbsoluteError
        {
            case.params.max_leaf_nodes = Some(6);
            case.params.lookahead = Some(Lookahead { effort: 0.1, objective: Objective::Impurity });
            print("look-ahead", &case, vec![case.fit()])?;
        }
    }
    Ok(())
}
