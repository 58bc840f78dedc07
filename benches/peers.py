"""One tree from each other library, from raw arrays, with no sampling and no regularisation.

Each function returns what fits; a depth of None is a full tree.
"""

import warnings


def xgboost_tree(method, depth, threads):
    import xgboost

    return xgboost.XGBClassifier(
        n_estimators=1,
        tree_method=method,
        # The exact method needs a limit. This one is past the full tree's depth.
        max_depth=depth or (1_000 if method == "exact" else 0),
        learning_rate=1,
        reg_lambda=0,
        min_child_weight=0,
        n_jobs=threads,
    ).fit


def xgboost_exact(depth, threads):
    return xgboost_tree("exact", depth, threads)


def xgboost_hist(depth, threads):
    return xgboost_tree("hist", depth, threads)


def lightgbm_tree(depth, threads):
    import lightgbm

    return lightgbm.LGBMClassifier(
        n_estimators=1,
        max_depth=depth,
        num_leaves=2**depth,
        learning_rate=1,
        min_child_samples=1,
        n_jobs=threads,
        verbose=-1,
    ).fit


def ydf_cart(depth, threads):
    import ydf

    learner = ydf.CartLearner(
        label="y",
        # YDF counts the root as depth 1.
        max_depth=depth + 1 if depth else -1,
        min_examples=1,
        validation_ratio=0.0,
        num_threads=threads,
    )
    return lambda X, y: learner.train({"X": X, "y": y}, verbose=0)


def intelex_forest(depth, threads):
    from sklearnex.ensemble import RandomForestClassifier

    warnings.simplefilter("ignore")
    return RandomForestClassifier(
        n_estimators=1, bootstrap=False, max_features=None, max_depth=depth, n_jobs=threads
    ).fit


# Each peer's module, and whether it is timed on the full tree too.
PEERS = {
    "XGBoost, exact": (xgboost_exact, "xgboost", True),
    "XGBoost, hist": (xgboost_hist, "xgboost", True),
    "LightGBM": (lightgbm_tree, "lightgbm", False),
    "YDF, CART": (ydf_cart, "ydf", True),
    "scikit-learn-intelex": (intelex_forest, "sklearnex", True),
}
