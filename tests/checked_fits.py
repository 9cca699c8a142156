"""Fits that are held to the accuracy promise, on one route or on all."""

from scipy import sparse

from fastpca import PCA
from oracle import Truth

ROUTES = ["auto", "covariance_eigh", "gram", "lanczos", "full"]
# Forcing a route to decompose a larger matrix than this takes too long for a test.
LARGEST_FORMED_MATRIX = 700


def routes_for(data):
    n, d = data.shape
    left_out = {
        "covariance_eigh": d > LARGEST_FORMED_MATRIX,
        "gram": n > LARGEST_FORMED_MATRIX,
        "full": sparse.issparse(data),
    }
    return [route for route in ROUTES if not left_out.get(route)]


def checked_fits(data, n_components=None, routes=None, center=True, scale=False, **options):
    """A model from each route, once its spectrum, components and scores have been checked."""
    truth = Truth(data, center, scale)
    models = []
    for route in routes or routes_for(data):
        model = PCA(n_components, center=center, scale=scale, svd_solver=route, **options)
        try:
            scores = model.fit_transform(data)
            truth.assert_count(model, n_components)
            truth.assert_promise(model)
            truth.assert_scores(model, scores)
            truth.assert_same_scores(scores, model.transform(data))
        except Exception as failure:
            failure.add_note(f"svd_solver={route!r}, shape {data.shape}, type {data.dtype}")
            raise
        models.append(model)
    return models
