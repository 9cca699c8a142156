import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA as ScikitPCA

from fastpca.estimators.rules import RULES, _chance_shares, count_for_rule, parallel_draws


def normal(n, d, seed):
    return np.random.default_rng(seed).standard_normal((n, d))


def spectrum(X):
    singular = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    return np.where(singular > 5e-13 * singular[0], singular**2 / (len(X) - 1), 0)


def count(rule, X, seed=0):
    return count_for_rule(rule, spectrum(X), X.var(axis=0, ddof=1), len(X), seed)


def three_factors(n=500, d=24):
    return np.tile(normal(n, 3, 1), d // 3) + 0.5 * normal(n, d, 2)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("unit", [1, 1e-9, 1e-140, 1e140])
def test_rules_find_planted_factors_in_any_unit(rule, unit):
    assert count(rule, three_factors() * unit) == 3


@pytest.mark.parametrize("rule", RULES)
def test_constant_columns_are_not_variables(rule):
    assert count(rule, np.c_[three_factors(), np.zeros((500, 300))]) == 3


@pytest.mark.parametrize("rule", RULES)
def test_no_component_passes_in_a_sphere_or_a_point(rule):
    assert count_for_rule(rule, 1 + np.array([2e-16, 0, -2e-16]), np.ones(3), 100, 0) == 0
    assert count_for_rule(rule, np.zeros(3), np.zeros(3), 100, 0) == 0


def test_broken_stick_stops_at_the_first_failure():
    # The pieces of a stick broken in three are 11/18, 5/18 and 2/18.
    assert count_for_rule("broken-stick", np.array([10.0, 5.5, 2.5]), np.full(3, 6.0), 50, 0) == 0
    assert count_for_rule("broken-stick", np.array([11.5, 5.5, 1.0]), np.full(3, 6.0), 50, 0) == 2


@pytest.mark.parametrize(("n", "d"), [(40, 6), (8, 20)])
def test_parallel_bars_match_shuffled_columns(n, d):
    X = normal(n, d, 3) * np.linspace(1, 3, d)
    variances = X.var(axis=0, ddof=1)
    generator = np.random.default_rng(4)
    shuffled = [spectrum(generator.permuted(X, axis=0)) for _ in range(1000)]
    expected = np.quantile(shuffled, 0.95, axis=0)[: min(n - 1, d)] / variances.sum()
    bars = [_chance_shares(variances / variances.sum(), n, seed) for seed in range(5)]
    np.testing.assert_allclose(np.mean(bars, axis=0), expected, rtol=0.03)


def test_parallel_rarely_sees_structure_in_unscaled_noise():
    counts = [count("parallel", normal(60, 4, seed) * [30, 10, 3, 1], seed) for seed in range(100)]
    assert 1 <= np.count_nonzero(counts) <= 11


def test_parallel_does_not_draw_the_rows():
    assert count_for_rule("parallel", np.array([1.5, 0.5]), np.ones(2), 10**12, 0) == 1


def test_parallel_draws_fewer_large_tables():
    assert (parallel_draws(178, 13), parallel_draws(5000, 2000)) == (199, 19)


@given(st.integers(0, 1000), st.integers(3, 12), st.floats(0.05, 1))
def test_mle_agrees_with_scikit_learn(seed, d, noise):
    X = 2 * normal(80, d // 2, seed) @ normal(d // 2, d, seed + 1) + noise * normal(80, d, seed + 2)
    assert max(count("mle", X), 1) == ScikitPCA("mle", svd_solver="full").fit(X).n_components_


def test_mle_finds_an_exact_rank_and_a_noisy_one_in_small_units():
    X = normal(1000, 3, 42) @ normal(3, 8, 43) + 100
    assert count("mle", X) == 3
    assert count("mle", (X + 0.01 * normal(1000, 8, 44)) * 1e-9) == 3


def test_mle_survives_tied_eigenvalues():
    assert count_for_rule("mle", np.array([4.0, 4, 1, 1, 1]), np.full(5, 2.2), 1000, 0) == 2


@pytest.mark.parametrize(
    ("rule", "shape", "cause"),
    [
        ("mle", (5, 9), "more rows than"),
        ("parallel", (2, 3), "3 rows"),
        ("elbow", (9, 3), "kaiser"),
    ],
)
def test_a_rule_that_does_not_apply_says_why(rule, shape, cause):
    with pytest.raises(ValueError, match=cause):
        count(rule, normal(*shape, 0))
