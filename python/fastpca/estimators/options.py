"""Checking parameters, which scikit-learn's protocol leaves as they were given until a fit."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from fastpca.estimators.rules import RULES

Meaning = TypeVar("Meaning")

_INTEGERS = (int, np.integer)
YES_OR_NO = {True: True, False: False}


def choose(name: str, value: Any, meanings: Mapping[Any, Meaning]) -> Meaning:
    try:
        return meanings[value]
    except (KeyError, TypeError):
        allowed = ", ".join(map(repr, meanings))
        raise ValueError(f"{name} must be one of {allowed}, not {value!r}") from None


def is_whole(value: Any, least: int) -> bool:
    is_integer = isinstance(value, _INTEGERS) and not isinstance(value, bool)
    return is_integer and least <= int(value) < 2**63


def components_to_keep(value: Any) -> int | float | str | None:
    """`n_components` as None, a count, a share or the name of a rule."""
    if value is None or (isinstance(value, str) and value in RULES):
        return value
    if is_whole(value, 1):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return float(value)
    raise ValueError(
        f"n_components must be a count from 1, a share in (0, 1], None or one of "
        f"{', '.join(map(repr, RULES))}, not {value!r}"
    )


def seed_from(random_state: Any) -> int:
    if is_whole(random_state, 0):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63))
    raise ValueError(
        f"random_state must be a whole number from 0, None or a generator, not {random_state!r}"
    )
