"""A model read as a normal distribution: probabilistic PCA (Tipping and Bishop, 1999).

Along the components it has their variances, and in every other direction the noise variance.
Results are in the units of the raw columns.
"""

import numpy as np

from fastpca.estimators.model import Floats, Model


def noise_variance(model: Model) -> float:
    discarded = model.full_count - len(model.variances)
    return model.unexplained_variance / discarded if discarded > 0 else 0.0


def covariance(model: Model) -> Floats:
    return _assemble(model.components, model.variances, noise_variance(model), model.scale)


def precision(model: Model) -> Floats:
    inverse, inverse_noise = _inverse_variances(model)
    return _assemble(model.components, inverse, inverse_noise, 1 / model.scale)


def log_likelihoods(model: Model, scores: Floats, errors: Floats) -> Floats:
    """Of rows with these unwhitened scores and squared projection errors."""
    inverse, inverse_noise = _inverse_variances(model)
    count, size = model.components.shape
    log_determinant = 2 * np.log(model.scale).sum() - np.log(inverse).sum()
    if count < size:
        log_determinant -= (size - count) * np.log(inverse_noise)
    distances = np.einsum("ij,j,ij->i", scores, inverse, scores) + errors * inverse_noise
    likelihoods: Floats = -0.5 * (distances + log_determinant + size * np.log(2 * np.pi))
    return likelihoods


def _inverse_variances(model: Model) -> tuple[Floats, float]:
    noise, (count, size) = noise_variance(model), model.components.shape
    if not model.variances.all() or (count < size and not noise):
        raise ValueError(
            "the model's covariance is singular, so it has no precision and no likelihood: "
            "keep fewer components than the data's rank"
        )
    return 1 / model.variances, 1 / noise if count < size else 0.0


def _assemble(components: Floats, along: Floats, elsewhere: float, units: Floats) -> Floats:
    matrix: Floats = (components.T * (along - elsewhere)) @ components
    matrix[np.diag_indices_from(matrix)] += elsewhere
    matrix *= units
    matrix *= units[:, np.newaxis]
    return matrix
