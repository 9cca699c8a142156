"""Both estimators work wherever scikit-learn's do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted

from fastpca import PCA, KernelPCA
from matrices import blob

both_estimators = pytest.mark.parametrize("estimator", [PCA, KernelPCA])


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
@pytest.mark.parametrize(
    "model",
    [PCA(), PCA(2, scale=True, whiten=True, missing="mean"), KernelPCA(2)],
    ids=["PCA", "PCA with options", "KernelPCA"],
)
def test_check_estimator(model):
    results = estimator_checks.check_estimator(model, on_fail=None, on_skip=None)
    problems = {
        result["check_name"]: result["exception"]
        for result in results
        # scikit-learn itself skips this one unless SciPy's array API mode is switched on.
        if result["status"] != "passed" and result["check_name"] != "check_array_api_input"
    }
    assert not problems
    assert "check_transformer_general" in {result["check_name"] for result in results}


@both_estimators
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_set_output_transform_polars,
    ],
)
def test_the_checks_that_check_estimator_leaves_out(estimator, check):
    check(estimator.__name__, estimator(2))


def test_the_defaults():
    assert PCA().get_params() == {
        "n_components": None,
        "center": True,
        "scale": False,
        "whiten": False,
        "missing": "error",
        "svd_solver": "auto",
        "random_state": 0,
        "n_jobs": None,
        "progress": False,
    }
    assert KernelPCA(2).get_params().items() >= {"kernel": "rbf", "gamma": None}.items()


@both_estimators
def test_set_params(estimator):
    model = estimator(2)
    assert model.set_params(n_components=3) is model
    assert model.fit_transform(blob(20, 5, 0)).shape == (20, 3)
    assert "n_components=3" in repr(model)
    with pytest.raises(ValueError, match="colour"):
        model.set_params(colour="red")


@both_estimators
def test_a_clone_is_unfitted_and_a_pickle_is_fitted(estimator):
    data = blob(20, 5, 1)
    model = estimator(2).fit(data)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(model))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(data), model.transform(data))


def test_tags_say_what_is_accepted():
    assert get_tags(PCA()).input_tags.sparse
    assert not get_tags(PCA()).input_tags.allow_nan
    assert get_tags(PCA(missing="mean")).input_tags.allow_nan
    assert "float32" in get_tags(PCA()).transformer_tags.preserves_dtype


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (PCA(2), decomposition.PCA(svd_solver="full")),
        (KernelPCA(2), decomposition.KernelPCA(kernel="rbf", eigen_solver="dense")),
    ],
    ids=["PCA", "KernelPCA"],
)
def test_a_parallel_grid_search_over_a_pipeline(ours, theirs):
    def search(reducer, n_jobs):
        pipeline = Pipeline([("reduce", reducer), ("classify", LogisticRegression())])
        grid = {"reduce__n_components": [1, 2, 3]}
        options = {"scoring": "neg_log_loss", "cv": 3, "error_score": "raise", "n_jobs": n_jobs}
        return GridSearchCV(pipeline, grid, **options).fit(*load_iris(return_X_y=True))

    found, expected = search(ours, 2), search(theirs, None)
    assert found.best_params_ == expected.best_params_
    scores = [result.cv_results_["mean_test_score"] for result in (found, expected)]
    assert_allclose(*scores, rtol=1e-5)
    names = [result.best_estimator_[:-1].get_feature_names_out() for result in (found, expected)]
    assert_array_equal(*names)


def test_a_grid_search_by_likelihood_finds_the_rank():
    data = blob(300, 3, 2) @ blob(3, 9, 3) + np.random.default_rng(4).standard_normal((300, 9))
    search = GridSearchCV(PCA(), {"n_components": [1, 2, 3, 8]}, error_score="raise").fit(data)
    assert search.best_params_ == {"n_components": 3}
