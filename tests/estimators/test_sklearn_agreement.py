"""PCA gives the attributes and results of scikit-learn's full SVD, signs included."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastpca import PCA
from matrices import decaying, gaussian, with_holes

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
    "n_samples_",
    "n_features_in_",
]
problems = pytest.mark.parametrize(
    ("shape", "n_components"),
    [((200, 12), None), ((200, 12), 1), ((200, 12), 0.8), ((25, 60), 5), ((400, 150), 10)],
)


def fit_both(shape, n_components, **options):
    data = decaying(*shape, 0)
    theirs = decomposition.PCA(n_components, svd_solver="full", **options)
    return PCA(n_components, **options).fit(data), theirs.fit(data), gaussian(9, shape[1], 1)


def assert_agrees(found, expected, name=""):
    assert np.shape(found) == np.shape(expected), name
    assert_allclose(found, expected, rtol=0, atol=1e-7 * np.abs(expected).max(), err_msg=name)


@problems
@pytest.mark.parametrize("whiten", [False, True])
def test_attributes_and_transforms(shape, n_components, whiten):
    ours, theirs, new_rows = fit_both(shape, n_components, whiten=whiten)
    for name in ATTRIBUTES:
        assert_agrees(getattr(ours, name), getattr(theirs, name), name)
    scores = theirs.transform(new_rows)
    assert_agrees(ours.transform(new_rows), scores)
    assert_agrees(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@problems
def test_the_probabilistic_model(shape, n_components):
    ours, theirs, new_rows = fit_both(shape, n_components)
    assert_agrees(ours.get_covariance(), theirs.get_covariance())
    assert_agrees(ours.get_precision(), theirs.get_precision())
    assert_agrees(ours.score_samples(new_rows), theirs.score_samples(new_rows))
    assert_agrees(ours.score(new_rows), theirs.score(new_rows))


def test_one_estimator_replaces_the_imputer_and_the_scaler():
    data = with_holes(decaying(300, 10, 2) * np.arange(1, 11), 0.1, 3)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), decomposition.PCA(4))
    expected = pipeline.fit_transform(data) * np.sqrt(299 / 300)  # Its scaler divides by n.
    assert_agrees(PCA(4, scale=True, missing="mean").fit_transform(data), expected)
