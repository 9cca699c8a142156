"""The tables against NumPy and their own definitions, on random data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import special_ortho_group

from fastpca import analyze
from fastpca.stats import results
from fastpca.stats.wording import percent

seeds = st.integers(0, 10_000)


def table(seed, n=40, d=6):
    generator = np.random.default_rng(seed)
    return generator.standard_normal((n, d)) @ generator.standard_normal((d, d)) + 10


def criterion(loadings):
    squares = loadings**2 / (loadings**2).sum(axis=1, keepdims=True)
    return squares.var(axis=0).sum()


@settings(max_examples=30)
@given(seeds, st.integers(5, 30), st.integers(3, 12), st.booleans())
def test_tables_follow_their_definitions(seed, n, d, scale):
    X = table(seed, n, d)
    a = analyze(X, 2, scale=scale)
    Z = (X - X.mean(axis=0)) / (X.std(axis=0, ddof=1) if scale else 1)
    U, s, Vt = np.linalg.svd(Z, full_matrices=False)
    assert_allclose(a.variance["share"], s**2 / (s**2).sum(), atol=1e-12)
    assert_allclose(a.loadings, np.corrcoef(X.T, a.scores.T)[:d, d:], atol=1e-9)
    assert_allclose(a.contributions, 100 * Vt[:2].T ** 2, atol=1e-8)
    assert_allclose(a.communalities, a.cos2.sum(axis=1))
    assert_allclose(a.row_contributions, 100 * U[:, :2] ** 2, atol=1e-8)
    assert_allclose(a.row_cos2, (U * s)[:, :2] ** 2 / (Z**2).sum(axis=1)[:, None], atol=1e-9)
    assert_allclose(a.outliers["t2"], (n - 1) * (U[:, :2] ** 2).sum(axis=1))
    assert_allclose(a.outliers["spe"], ((U * s)[:, 2:] ** 2).sum(axis=1), atol=1e-9)
    assert a.projection_error == pytest.approx(a.outliers["spe"].sum() / (Z**2).sum())


@settings(max_examples=30)
@given(seeds, st.integers(2, 4), st.sampled_from(["varimax", "promax"]), st.booleans())
def test_a_rotation_keeps_the_fit_and_sorts_by_variance(seed, k, method, scale):
    X = table(seed)
    a = analyze(X, k, rotation=method, scale=scale)
    pattern, phi = a.rotated.to_numpy(), a.rotation.correlations.to_numpy()
    assert a.rotation.converged
    assert_allclose(pattern @ phi @ pattern.T, a.loadings @ a.loadings.T, atol=1e-9)
    assert_allclose(np.cov(a.rotated_scores.T), phi, atol=1e-9)
    assert_allclose(np.corrcoef(X.T, a.rotated_scores.T)[:6, 6:], pattern @ phi, atol=1e-9)
    assert a.rotation.variance["variance"].is_monotonic_decreasing
    assert a.rotation.variance["share"].sum() == pytest.approx(1 - a.projection_error)
    assert_allclose(pattern.max(axis=0), np.abs(pattern).max(axis=0))


@settings(max_examples=20)
@given(seeds)
def test_no_turn_of_two_components_beats_varimax(seed):
    rotated = analyze(table(seed), 2, rotation="varimax").rotated.to_numpy()
    turns = special_ortho_group.rvs(2, size=100, random_state=seed)
    assert max(criterion(rotated @ turn) for turn in turns) <= criterion(rotated) + 1e-12


def test_varimax_leaves_the_saddle_of_two_standardised_variables():
    rotated = analyze(table(1, d=2), 2, rotation="varimax").rotated.abs().to_numpy()
    assert sorted(rotated.argmax(axis=1)) == [0, 1]
    assert_allclose(rotated, rotated[::-1, ::-1])


def test_constant_columns_change_nothing():
    X = table(2)
    a, b = (analyze(Y, 3, rotation="promax") for Y in (X, np.c_[X, np.full((40, 2), 0.1)]))
    assert_allclose(b.rotated[:6], a.rotated, atol=1e-8)
    assert not b.rotated[6:].any(axis=None)
    assert b.adequacy.kmo == pytest.approx(a.adequacy.kmo)
    assert b.rules.equals(a.rules)
    assert "Constant, so contributing nothing: 2 columns (x6 and x7)." in b.notes


def test_supplementary_columns_use_the_rows_that_have_a_value():
    frame = pd.DataFrame(table(3)).assign(
        dose=np.r_[np.nan, np.arange(39.0) ** 2],
        day=pd.date_range("2024-01-01", periods=40),
        site=[None, *"abc" * 13],
        flat=0.1,
        blank=np.nan,
    )
    a = analyze(frame, 3, supplementary=["dose", "day", "site", "flat", "blank"])
    extra = a.supplementary
    assert_allclose(extra.correlations.loc["dose"], a.scores.corrwith(frame["dose"]))
    assert_allclose(extra.correlations.loc["day"], a.scores.corrwith(pd.Series(range(40))))
    assert not extra.correlations.loc[["flat", "blank"]].any(axis=None)
    by_site = a.scores.groupby(frame["site"])
    assert_allclose(extra.centroids.loc["site"], by_site.mean())
    assert_allclose(
        extra.eta_squared.loc["site"], by_site.transform("mean").var() / a.scores[1:].var()
    )


@pytest.mark.parametrize(
    ("X", "options", "key", "reason"),
    [
        (table(4, 5, 9), {}, "adequacy", "no more rows than variables"),
        (table(4, 5, 9), {}, "mle", "more rows than variables"),
        (table(4, 5, 9), {"n_components": 4}, "t2_limit", "same T²"),
        (table(4)[:, [0, 1, 2, 0]], {}, "adequacy", "singular"),
        (table(4), {"n_components": 1, "rotation": "varimax"}, "rotation", "one component"),
        (table(4), {"n_components": None}, "spe_limit", "no projection error"),
        (table(4, d=1), {}, "kaiser", "one variable"),
        ([[1, 1], [1, -1], [-1, 1], [-1, -1]], {}, "adequacy", "uncorrelated"),
    ],
)
def test_what_does_not_apply_is_left_out_with_its_reason(X, options, key, reason):
    a = analyze(X, **options)
    assert reason in a.omitted[key]
    assert key not in a.rules


def test_parallel_analysis_beyond_its_budget_runs_only_if_asked_for(monkeypatch):
    monkeypatch.setattr(results, "PARALLEL_BUDGET", 100)
    assert "budget" in analyze(table(5)).omitted["parallel"]
    a = analyze(table(5), "parallel")
    assert a.rules["parallel"] == a.model.n_components_


def test_a_percentage_is_not_rounded_to_all_or_nothing():
    shares = [0, 1e-7, 0.5, 1 - 1e-7, 1]
    assert list(map(percent, shares)) == ["0.00%", "<0.01%", "50.00%", ">99.99%", "100.00%"]
