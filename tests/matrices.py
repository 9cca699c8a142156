"""Seeded matrices, and the ways that one can lie in memory."""

import numpy as np

TYPES = ["f8", "f4", "f2", "g", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def gaussian(n, d, seed):
    return np.random.default_rng(seed).standard_normal((n, d))


def orthonormal(n, d, seed):
    return np.linalg.qr(gaussian(n, d, seed))[0]


def blob(n, d, seed):
    """Deviations d, d - 1, ... 1 along random directions."""
    return (gaussian(n, d, seed) * np.arange(d, 0, -1)) @ orthonormal(d, d, seed + 1000)


def with_deviations(n, d, deviations, seed):
    """Centred data whose components have these deviations, to rounding; fewer than n of them."""
    rank = len(deviations)
    left = np.linalg.qr(np.c_[np.ones(n), gaussian(n, rank, seed)])[0][:, 1:]
    return (left * deviations * np.sqrt(n - 1)) @ orthonormal(d, rank, seed + 1000).T


def decaying(n, d, seed):
    """Variances 1, 1/2, 1/3, ... and means of about 1."""
    deviations = np.arange(1, min(n - 1, d) + 1) ** -0.5
    return with_deviations(n, d, deviations, seed) + gaussian(1, d, seed + 2000)


def with_holes(data, share, seed):
    return np.where(np.random.default_rng(seed).random(data.shape) < share, np.nan, data)


def as_type(data, dtype):
    """Floats are rounded. For integers, the data is stretched over the type's range, up to 2^52."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return data.astype(dtype)
    if dtype.kind == "b":
        return data > np.median(data)
    low, high = max(np.iinfo(dtype).min, -(2**52)), min(np.iinfo(dtype).max, 2**52)
    return np.interp(data, [data.min(), data.max()], [low, high]).round().astype(dtype)


def _stored_in(view, data):
    view[...] = data
    return view


def _strided(data):
    n, d = data.shape
    return _stored_in(np.ones((2 * n, 3 * d), data.dtype)[::2, 1::3], data)


def _padded(data, order):
    n, d = data.shape
    return _stored_in(np.ones((n + 3, d + 3), data.dtype, order)[1:-2, 2:-1], data)


def _unaligned(data):
    return _stored_in(np.ones(data.nbytes + 1, "u1")[1:].view(data.dtype).reshape(data.shape), data)


def _record_field(data):
    return _stored_in(np.ones(data.shape, [("tag", "u1"), ("value", data.dtype)])["value"], data)


def _read_only(data):
    copy = data.copy()
    copy.flags.writeable = False
    return copy


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": _strided,
    "padded": lambda data: _padded(data, "C"),
    "padded-fortran": lambda data: _padded(data, "F"),
    "reversed-rows": lambda data: data[::-1].copy()[::-1],
    "reversed-columns": lambda data: data[:, ::-1].copy()[:, ::-1],
    "byte-swapped": lambda data: data.astype(data.dtype.newbyteorder()),
    "unaligned": _unaligned,
    "record-field": _record_field,
    "read-only": _read_only,
}
