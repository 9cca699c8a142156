"""Rules that choose the number of components from the whole spectrum."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

RULES = ("kaiser", "broken-stick", "parallel", "mle")

# Eigenvalues are promised to this relative error, so a smaller lead over a bar is a tie.
_TIE = 1e-9
_PARALLEL_WORK = 4e9


def count_for_rule(
    rule: str, eigenvalues: Floats, column_variances: Floats, n_samples: int, seed: int | None
) -> int:
    """The number of components that `rule` keeps: 0 when none passes.

    `eigenvalues` is the whole spectrum, descending, with nulls exactly 0. Constant columns do
    not count as variables. Raises ValueError where the rule does not apply.
    """
    if rule not in RULES:
        raise ValueError(f"unknown rule {rule!r}: choose from {', '.join(RULES)}")
    variances = column_variances[column_variances > 0]
    spectrum = eigenvalues[eigenvalues > 0][: len(variances)]
    if not len(spectrum):
        return 0
    # In shares of the total variance, no rule depends on the data's units.
    unit = variances.max()
    total = (variances / unit).sum()
    shares, n_variables = spectrum / unit / total, len(variances)
    if rule == "kaiser":
        return _count_leading_above(shares, np.full(n_variables, 1 / n_variables))
    if rule == "broken-stick":
        pieces = np.cumsum(1 / np.arange(n_variables, 0, -1))[::-1] / n_variables
        return _count_leading_above(shares, pieces)
    if rule == "parallel":
        return _count_leading_above(
            shares, _chance_shares(variances / unit / total, n_samples, seed)
        )
    return _minka_count(shares, n_variables, n_samples)


def parallel_work(n_samples: int, n_variables: int) -> int:
    """About how many multiplications one draw of parallel analysis is worth."""
    rank = min(n_samples - 1, n_variables)
    return rank * n_variables * max(rank, 100)  # a random number costs about 100 of them


def parallel_draws(n_samples: int, n_variables: int) -> int:
    """From 199 draws for small tables to 19 for large ones, whose spectra hardly vary.

    With one draw short of a multiple of 20, the 95th percentile gives an exact 5% test.
    """
    twenties = _PARALLEL_WORK // (20 * parallel_work(n_samples, n_variables))
    return 20 * int(np.clip(twenties, 1, 10)) - 1


def _count_leading_above(shares: Floats, bars: Floats) -> int:
    length = min(len(shares), len(bars))
    passes = shares[:length] > bars[:length] * (1 + _TIE)
    return int(np.logical_and.accumulate(passes).sum())


def _chance_shares(column_shares: Floats, n_samples: int, seed: int | None) -> Floats:
    """The 95th percentile of each eigenvalue of independent columns that have these variances."""
    if n_samples < 3:
        raise ValueError("parallel analysis needs at least 3 rows")
    generator = np.random.default_rng(seed)
    n_variables = len(column_shares)
    rank = min(n_samples - 1, n_variables)
    upper = np.triu(np.ones((rank, n_variables), dtype=bool), 1)
    spectra = np.empty((parallel_draws(n_samples, n_variables), rank))
    for spectrum in spectra:
        # Bartlett's decomposition draws the R of a centred normal table's QR, without the table.
        factor = np.zeros(upper.shape)
        factor[upper] = generator.standard_normal(np.count_nonzero(upper))
        np.fill_diagonal(factor, np.sqrt(generator.chisquare(n_samples - 1 - np.arange(rank))))
        # Each column gets its observed variance exactly, as if its cells had been shuffled.
        factor *= np.sqrt(column_shares / np.einsum("ij,ij->j", factor, factor))
        spectrum[:] = np.linalg.eigvalsh(factor @ factor.T)[::-1]
    return np.quantile(spectra, 0.95, axis=0, method="weibull")


def _minka_count(shares: Floats, n_variables: int, n_samples: int) -> int:
    """The k of greatest evidence, by Minka's (2000) Laplace approximation."""
    if n_samples <= n_variables:
        raise ValueError(
            f"Minka's MLE needs more rows than variables, and there are {n_samples:,} rows "
            f"and {n_variables:,} variables"
        )
    if len(shares) < n_variables or n_variables == 1:
        return len(shares)  # no noise is left beyond the rank, so its evidence is unbounded

    def log_gaps(larger: Floats, smaller: Floats) -> Floats:
        # An exact tie would make the approximation infinite: give it the gap of sampling error.
        gaps = larger - smaller
        return np.log(np.where(gaps > _TIE * larger, gaps, larger / math.sqrt(n_samples)))

    logs = np.log(shares)
    tails = np.cumsum(shares[::-1])[::-1]
    evidence = [-n_samples * n_variables / 2 * math.log(shares.mean())]
    log_prior = pair_curvature = 0.0
    for k in range(1, n_variables):
        last, n_noise = k - 1, n_variables - k
        noise, log_kept = tails[k] / n_noise, logs[:k].sum()
        half_sphere = (n_noise + 1) / 2
        log_prior += math.lgamma(half_sphere) - half_sphere * math.log(math.pi) - math.log(2)
        pair_curvature += log_gaps(shares[last], shares[k:]).sum()
        pair_curvature += (log_gaps(shares[:last], shares[last]) - logs[:last] - logs[last]).sum()
        noise_curvature = log_gaps(shares[:k], noise).sum() - log_kept - k * math.log(noise)
        n_parameters = n_variables * k - k * (k + 1) / 2 + k
        evidence.append(
            log_prior
            - n_samples / 2 * (log_kept + n_noise * math.log(noise))
            - (pair_curvature + n_noise * noise_curvature) / 2
            + n_parameters / 2 * math.log(2 * math.pi / n_samples)
        )
    return int(np.argmax(evidence))
