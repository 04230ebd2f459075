"""Conjugate gradients. SciPy 1.8's cannot run in two threads, and never ends in float32."""

from collections.abc import Callable

import numpy as np

from ism_tracker.types.arrays import Array


def conjugate_gradients(
    apply: Callable[[Array], Array],
    target: Array,
    start: Array,
    steps: int,
    enough: float,
    scaling: Array | float = 1.0,
    dot: Callable[[Array, Array], float] = np.dot,
) -> Array:
    """An x for which a positive definite `apply(x)` is near `target`.

    Args:
        start: a guess at x.
        steps: the most to take.
        enough: the squared and scaled residual at which to stop.
        scaling: about the inverse of the diagonal.
        dot: the inner product.
    """
    solution, residual = start.copy(), target - apply(start)
    direction, previous = np.zeros_like(residual), 1.0
    for _ in range(steps):
        scaled = residual * scaling
        error = float(dot(residual, scaled))
        if error <= enough:
            break
        direction = scaled + (error / previous) * direction
        effect = apply(direction)
        length = error / float(dot(direction, effect))
        solution += length * direction
        residual -= length * effect
        previous = error
    return solution
