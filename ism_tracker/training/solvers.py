"""Learning from a Gram matrix, so that each fold of a cross-validation costs one small solve."""

from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, qr
from scipy.linalg.blas import ssymv

from ism_tracker.features.conjugate import conjugate_gradients
from ism_tracker.types.arrays import Array

_NEWTON_STEPS, _MAX_STEPS = 8, 500
_RESIDUAL = 1e-3
"""In a typical margin."""
_FIRST_NEGATIVES = 800


def ridge(gram: Array, targets: Array, penalty: float) -> Array:
    """Solve (gram + penalty I) x = targets. The matrix is overwritten."""
    gram.flat[:: len(gram) + 1] += penalty
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets.astype(gram.dtype), check_finite=False)


def support_vector_machine(
    gram: Array, signs: Array, penalty: float | Array, start: Array | None = None
) -> Array:
    """(n,) float32 coefficients of a squared-hinge SVM, whose margins are `gram @ coefficients`.

    Newton's method on the set of samples inside the margin (Chapelle, 2007), with each step
    solved by conjugate gradients.

    Args:
        gram: (n, n) float32 kernel.
        signs: (n,) 1, -1, or 0 for a sample that takes no part. A larger one asks for that margin.
        penalty: the larger, the less a sample's error counts; one, or (n,).
        start: (n,) coefficients of a similar problem.
    """
    signs = signs.astype(np.float32)
    coefficients = np.zeros_like(signs) if start is None else start
    penalties = np.broadcast_to(np.float32(penalty), signs.shape)
    active = (signs != 0) & (_likely_support(gram, signs) if start is None else start != 0)
    for _ in range(_NEWTON_STEPS):
        used = np.flatnonzero(active)
        guess, coefficients = coefficients[used], np.zeros_like(signs)
        if len(used):
            system = gram.take(used, axis=0).take(used, axis=1)
            system.flat[:: len(used) + 1] += penalties[used]
            coefficients[used] = conjugate_gradients(
                partial(ssymv, 1, system.T),
                signs[used],
                guess,
                _MAX_STEPS,
                _RESIDUAL**2 * len(used),
            )
        inside = (signs * ssymv(1, gram.T, coefficients) < signs**2) & (signs != 0)
        if np.count_nonzero(inside != active) <= 0.02 * len(used):
            break
        active = inside
    return coefficients


def _likely_support(gram: Array, signs: Array) -> Array:
    """(n,) bool: the positives and the negatives most like them, so that steps start small."""
    positive = signs > 0
    likeness = np.where(signs < 0, ssymv(1, gram.T, positive.astype(np.float32)), -np.inf)
    positive[np.argsort(-likeness)[:_FIRST_NEGATIVES]] = True
    return positive


def centred(products: Array) -> Array:
    """The (n, n) products of some points, as if their mean had first been taken from them."""
    means = products.mean(axis=1)
    gram = products - means
    gram -= (means - means.mean())[:, None]
    return gram


def principal_axes(samples: Array, count: int) -> Array:
    """(length, count) float32 orthonormal axes along which (n, length) samples vary most.

    Subspace iteration: the axes span nearly the right space, but come in no particular order.
    """
    spread = samples - samples.mean(axis=0)
    axes = np.random.default_rng(0).standard_normal((samples.shape[1], count), np.float32)
    for _ in range(3):
        axes = qr(spread.T @ (spread @ axes), mode="economic", check_finite=False)[0]
    return axes
