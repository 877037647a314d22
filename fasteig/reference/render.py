import numpy as np

from fasteig.kernels.records import Surface

from .pixels import channels, pack_planes

SLACK = 1e-5


def _weights(corners: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.solve(np.array([corners[:, 0], corners[:, 1], np.ones(3)]), np.array([x, y, np.ones(len(x))]))


def rasterise(points: np.ndarray, faces: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    owners, nearness = np.full((height, width), -1, np.int32), np.zeros((height, width))
    for n, corners in enumerate(points[faces].astype(float)):
        low = np.ceil(corners[:, :2].min(axis=0)).clip(0, (width, height)).astype(int)
        high = (corners[:, :2].max(axis=0) + 1).clip(0, (width, height)).astype(int)
        area = np.linalg.det(corners[1:, :2] - corners[0, :2])
        if (low >= high).any() or corners[:, 2].min() <= 0 or abs(area) < 1e-12:
            continue
        y, x = np.mgrid[low[1] : high[1], low[0] : high[0]].reshape(2, -1)
        near = corners[:, 2] @ (weights := _weights(corners, x, y))
        seen = (weights >= -SLACK).all(axis=0) & (near > nearness[y, x])
        owners[y[seen], x[seen]], nearness[y[seen], x[seen]] = n, near[seen]
    return owners, nearness.astype(np.float32)


def shade(points: np.ndarray, owners: np.ndarray, surface: Surface, light: np.ndarray) -> np.ndarray:
    planes = np.zeros((4, *owners.shape))
    for n in np.unique(owners[owners >= 0]):
        corners, (y, x) = points[surface.faces[n]].astype(float), np.nonzero(owners == n)
        weights = _weights(corners, x, y) * corners[:, 2:]
        weights /= weights.sum(axis=0)
        normals = surface.normals[n] * (1 if surface.normals[n].sum(axis=0) @ light[4:] >= 0 else -1)
        colours = surface.colours[n].T @ weights * ((light[0] + np.maximum(normals @ light[1:4], 0)) @ weights)
        if len(surface.uv):
            u, v = np.floor(surface.uv[n].T @ weights).astype(int)
            colours *= channels(surface.texture[v % surface.texture.shape[0], u % surface.texture.shape[1]])[:3] / 255
        planes[:3, y, x], planes[3, y, x] = colours.clip(0, 255), 255
    return pack_planes(planes)
