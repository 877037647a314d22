"""Work on a stack of pictures a few at a time, so that its intermediate arrays stay in the cache."""

from collections.abc import Callable, Sequence

import numpy as np

PIXELS_AT_ONCE = 80_000


def in_runs(function: Callable[[slice], Sequence[np.ndarray]], shape: tuple[int, ...]) -> list[np.ndarray]:
    """The arrays that `function` gives for each run of a stack of `shape` (n, h, w), joined along their first axis."""
    step = max(PIXELS_AT_ONCE // (shape[1] * shape[2]), 1)
    parts = [function(slice(start, start + step)) for start in range(0, shape[0], step)]
    return [np.concatenate(each) for each in zip(*parts)]
