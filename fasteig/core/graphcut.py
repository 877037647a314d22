"""Two-way labelling of a picture by a minimum cut."""

import numpy as np

_RIGHT = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0]])


def contrast_links(picture: np.ndarray, strength: float, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """What it costs to cut right of and below each pixel of (h, w, c): `strength`, fading over steps beyond `scale`."""
    picture, links = picture.astype(np.float32), []
    for axis in (1, 0):
        step = np.diff(picture, axis=axis, append=np.take(picture, [-1], axis))
        links.append(strength / (1 + np.einsum("hwc,hwc->hw", step, step) / (scale**2 * picture.shape[2])))
    return links[0], links[1]


def minimum_cut(preference: np.ndarray, right: np.ndarray | float, down: np.ndarray | float) -> np.ndarray:
    """The mask that gains most: `preference` (h, w) for each pixel in it, less the links that its border cuts."""
    import maxflow  # which training with masks, and searching, do without

    graph = maxflow.GraphFloat(preference.size, 2 * preference.size)
    nodes = graph.add_grid_nodes(preference.shape)
    graph.add_grid_edges(nodes, right, _RIGHT, symmetric=True)
    graph.add_grid_edges(nodes, down, _RIGHT.T, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(-preference, 0), np.maximum(preference, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)
