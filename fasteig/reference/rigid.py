import numpy as np

from fasteig.kernels import contours as rows
from fasteig.kernels.contours import POSE_FEATURES, SECTORS
from fasteig.kernels.records import Contours, Frame
from fasteig.kernels.tuning import Rigid as K

from .orientations import colour_bins
from .pixels import sample

NEAREST, MIDDLE, PAINT_ROUNDS, LONGEST_TAP = 0.01, 5, 3, 1.6


def project(lens: np.ndarray, points: np.ndarray, nearest: float = NEAREST) -> np.ndarray:
    """(..., 3) to (..., 2)."""
    plane = points[..., :2] / np.maximum(points[..., 2:], nearest)
    if lens[:12].any():
        (k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4), x, y = lens[:12].tolist(), plane[..., 0], plane[..., 1]
        r = x * x + y * y
        radial = (1 + r * (k1 + r * (k2 + r * k3))) / (1 + r * (k4 + r * (k5 + r * k6)))
        u = x * radial + 2 * p1 * x * y + p2 * (r + 2 * x * x) + r * (s1 + r * s2)
        plane = np.stack([u, y * radial + p1 * (r + 2 * y * y) + 2 * p2 * x * y + r * (s3 + r * s4)], axis=-1)
    matrix = lens[12:].reshape(3, 3)
    pixels = plane @ matrix[:, :2].T + matrix[:, 2]
    return pixels[..., :2] / pixels[..., 2:]


def _compare_paint(seen: np.ndarray, paint: np.ndarray, strictness: float = 1) -> np.ndarray:
    own, total = paint.sum(axis=0) + 1, seen[:3].sum(axis=0) + 1
    hue = ((seen[:3] - total / own * paint) ** 2).sum(axis=0) / (K.hue_levels**2 + (K.hue_fraction * total) ** 2)
    level = (total - own) / ((total + own + K.dark_sum) * K.level_tolerance)
    return seen[3] / 255 / (1 + (strictness * (hue + level**2)) ** 2)


def _step(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.sqrt(((high[:3] - low[:3]) ** 2).mean(axis=0))


def _saturated(value: np.ndarray, half: np.ndarray) -> np.ndarray:
    return value**2 / (value**2 + half**2)


def _least_squares(basis: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridges: list[float]) -> np.ndarray:
    return np.linalg.solve(basis * weights @ basis.T + np.diag(ridges), basis @ (weights * targets))


class _Scene:
    """One pose, at the level of the pyramid that suits its size."""

    def __init__(
        self, frame: Frame, levels: int, lens: np.ndarray, contours: Contours, count: int, taps: float, pose: np.ndarray
    ) -> None:
        self.view = int((pose[:, 3] @ pose[:, :3] @ contours.sights).argmax())
        radius, level = lens[12] / max(pose[2, 3], NEAREST), 0
        tap = max(radius / taps, 1)
        while tap / 2**level > LONGEST_TAP and level + 1 < levels:
            level += 1
        self.packed, self.zoom, self.tap, self.radius = frame.packed(level), 0.5**level, tap / 2**level, radius / tap
        self.lens, self.pose, self.count, self.painted = lens, pose, count, contours.painted
        self.edges, self.surface = (each[self.view, :, :count].astype(float) for each in contours[1:3])

    def at(self, pixels: np.ndarray) -> np.ndarray:
        return sample(self.packed, pixels.real, pixels.imag)

    def lay(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their points in the camera's axes, their pixels, and normals that are a tap long."""
        points = self.pose[:, :3] @ probes[rows.POINT] + self.pose[:, 3:]
        points[2] = np.maximum(points[2], NEAREST)
        tangents = self.pose[:, :3] @ probes[rows.DIRECTION]
        normals = [-1j * self.lens[12], self.lens[16]] @ (tangents[:2] - points[:2] * tangents[2] / points[2])
        pixels = ((project(self.lens, points.T) + 0.5) * self.zoom - 0.5) @ [1, 1j]
        return points, pixels, normals * self.tap / np.sqrt(np.abs(normals) ** 2 + 1e-12)

    def fit_paint(self) -> np.ndarray:
        seen, albedo, gains = self.at(self.lay(self.surface)[1]), self.surface[rows.ALBEDO], np.ones((3, 1))
        cast, level = (self.count * prior * self.painted + 1e-3 for prior in (K.cast_prior, K.gain_prior))
        alike = _compare_paint(seen, albedo, 0.4) if self.painted else seen[3] / 255
        for _ in range(PAINT_ROUNDS):
            sums, own = seen[:3] @ alike, albedo @ alike
            gains = ((sums + cast * (sums.sum() + level) / (own.sum() + level)) / (own + cast))[:, None]
            alike = _compare_paint(seen, gains * albedo)
        return gains


class _Edges:
    """What each probe finds along its normal."""

    def __init__(self, scene: _Scene, gains: np.ndarray) -> None:
        self.points, pixels, self.normals = scene.lay(scene.edges)
        paint, outline = gains * scene.edges[rows.ALBEDO], scene.edges[rows.ON_OUTLINE]
        self.half = K.half_step + K.relative_step * paint.mean(axis=0)
        self.taps = taps = [scene.at(pixels + tap * self.normals) for tap in range(-MIDDLE, MIDDLE + 1)]
        self.alike = alike = [_compare_paint(each, paint) for each in taps]
        self.steps = steps = {tap: _step(taps[tap - 1], taps[tap + 1]) for tap in range(1, 2 * MIDDLE)}
        options = [np.zeros((4, scene.count))]
        for tap in range(2, 2 * MIDDLE - 1):
            before, step, after = steps[tap - 1], steps[tap], steps[tap + 1]
            shift = tap - MIDDLE + 0.5 * (after - before) / np.maximum(2 * step - before - after, 1e-3)
            sides = K.unlike_inside + (1 - K.unlike_inside) * np.maximum(alike[tap + 1], alike[tap + 2])
            sides *= 1 - K.alike_outside * outline * alike[tap - 2]
            merit = sides * step / ((step + 2 * self.half) * (1 + K.nearness * shift**2))
            options.append(np.array([merit * (step >= before) * (step > after), shift, step, sides]))
        table = np.array(options)
        _, self.offset, self.step, self.paint = table[table[:, 0].argmax(axis=0), :, np.arange(scene.count)].T
        along = _step(*(scene.at(pixels + (self.offset + side) * self.normals) for side in (-1.5j, 1.5j))) * 2 / 3
        self.alignment = self.step**2 / (self.step**2 + along**2 + 1e-3)
        self.valid = np.minimum(np.maximum(taps[MIDDLE - 2][3] / 255, outline), taps[MIDDLE + 2][3] / 255)


def _fit_motion(scene: _Scene, e: _Edges) -> np.ndarray:
    centre, lens = scene.pose[:, 3], scene.lens
    u, v = np.array([e.normals.real * lens[12], e.normals.imag * lens[16]]) / e.points[2]
    gradients = np.array([u, v, -(u * e.points[0] + v * e.points[1]) / e.points[2]])
    gradients *= scene.zoom / (scene.tap**2 * scene.radius)
    jacobian = np.vstack([gradients[:2], centre @ gradients, np.cross(e.points.T - centre, gradients.T).T])
    trust = scene.edges[rows.WEIGHT] * e.valid * e.alignment**2 * e.paint * e.step / (e.step + e.half)
    change, ridges = np.zeros(6), [K.shift_ridge] * 2 + [K.depth_ridge] + [K.turn_ridge] * 3
    for tolerance in K.tolerance * np.array([2.5, 1.75, 1]):
        weights = (trust / (1 + 0.5 * ((e.offset - change @ jacobian) / tolerance) ** 2) ** 2).reshape(-1, SECTORS)
        change = _least_squares(jacobian, e.offset, (weights * (0.25 + 2 * weights.mean(axis=0))).ravel(), ridges)
    return change


def refine_poses(
    frame: Frame,
    levels: int,
    lens: np.ndarray,
    contours: Contours,
    starts: np.ndarray,
    count: int,
    taps: float,
    rounds: int,
) -> np.ndarray:
    from scipy.spatial.transform import Rotation  # slow to import; the camera needs only `project`

    poses = starts.copy()
    for pose in poses:
        for done in range(rounds):
            scene = _Scene(frame, levels, lens, contours, count, taps, pose)
            if done % 2 == 0:
                gains = scene.fit_paint()
            change = _fit_motion(scene, _Edges(scene, gains))
            length = float(np.linalg.norm(change)) + 1e-6
            change *= min(K.longest_move / length, 1) / scene.radius
            pose[:, :3] = Rotation.from_rotvec(change[3:]).as_matrix() @ pose[:, :3]
            pose[:, 3] = (pose[:, 3] + np.append(change[:2], 0)) * np.exp(change[2])
            if length < K.settled:
                break
    return poses


def _look_up(posterior: np.ndarray, colours: np.ndarray) -> np.ndarray:
    return posterior[colour_bins(colours[:3])] if len(posterior) else 0 * colours[0]


def _pattern_features(seen: np.ndarray, albedo: np.ndarray, alike: np.ndarray) -> dict[str, float]:
    def variation(colours: np.ndarray) -> np.ndarray:
        sums, weights = colours.sum(axis=0), alike / (alike.sum() + 1e-3)
        opponents = np.array([[1, -1, 0], [0.5, 0.5, -1]]) @ colours / (sums + K.dark_sum)
        planes = np.vstack([sums * K.level_pattern / (sums @ weights + K.dark_sum), opponents])
        return planes - (planes @ weights)[:, None]

    own, other, floor = variation(albedo), variation(seen), K.faint_pattern**2 * len(alike)
    shared, expected, found = np.array([own * other, own**2, other**2]) @ alike @ [[1, 0], [0, 1], [0, 1]]
    level, hue = shared / np.sqrt((expected + floor) * (found + floor))
    return {"structure": level, "hue_structure": hue, "hue_pattern": 1 - floor / (expected[1] + floor)}


def _surface_features(
    scene: _Scene, gains: np.ndarray, posterior: np.ndarray
) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    """And the light, and how like the paint each probe is."""
    pixels, albedo, clear = scene.lay(scene.surface)[1], scene.surface[rows.ALBEDO], scene.surface[rows.WEIGHT]
    seen, paint, count = scene.at(pixels), gains * albedo, scene.count
    weights = alike = _compare_paint(seen, paint)
    harmonics, own = np.vstack([np.ones(count), scene.surface[rows.DIRECTION]]), paint.mean(axis=0)
    levels, ridge = seen[:3].mean(axis=0), K.shading_ridge * own @ own + 1
    for _ in range(2):
        light = _least_squares(harmonics * own, levels - own, weights, [0.1 * ridge] + [ridge] * 3) + [1, 0, 0, 0]
        misfits = (_step(seen, light @ harmonics * paint) / (K.shading_levels + K.shading_fraction * own)) ** 2
        weights = alike / (1 + misfits / 4)
    before, after = (alike @ (levels - each) ** 2 + 2 * count for each in (own, light @ harmonics * own))
    slopes = _step(seen, scene.at(pixels + 1.5 * scene.tap)) + _step(seen, scene.at(pixels + 1.5j * scene.tap))
    busy, likely = _saturated(slopes, 2 * (K.half_step + K.relative_step * levels)), _look_up(posterior, seen)
    means, gain = seen[:3] @ alike / (alike.sum() + 1e-3), gains.mean() + 0.01
    features = {
        "likeness": alike.mean(),
        "colour_loose": np.mean(alike / (1 + misfits / 9)),
        "colour_close": np.mean(alike / (1 + misfits)),
        "hue_unlit": scene.painted * _compare_paint(seen, albedo).mean(),
        "posterior": likely.mean(),
        "posterior_alike": alike @ likely / (alike.sum() + 1),
        "flat": clear * alike @ (1 - busy) / (clear.sum() + 2),
        "extra": clear * alike @ busy / (clear.sum() + 2),
        "clear": clear.mean(),
        "hue_close": _compare_paint(seen, paint, K.close_paint).mean(),
        **_pattern_features(seen[:3], albedo, alike),
        "shaded_structure": np.log(before / after),
        "shading": np.linalg.norm(light[1:]),
        "level": np.log(means.sum() * 0.01 + 0.2),
        "gain_change": scene.painted * abs(np.log(gain)),
        "cast": scene.painted * np.ptp(gains) / gain,
        "saturation": scene.painted * np.ptp(means) / (means.sum() + K.dark_sum),
    }
    return features, light, alike


def _edge_features(scene: _Scene, gains: np.ndarray, posterior: np.ndarray, light: np.ndarray) -> dict[str, float]:
    e, weights, count = _Edges(scene, gains), scene.edges[rows.WEIGHT], scene.count
    outline, within = weights * scene.edges[rows.ON_OUTLINE], weights * (1 - scene.edges[rows.ON_OUTLINE])
    rough = e.valid * e.alignment**2 * _saturated(e.step, e.half)
    edge, paint = rough * e.alignment**4, gains * scene.edges[rows.ALBEDO]
    inside_close, outside_close = (_compare_paint(e.taps[MIDDLE + side], paint, K.close_paint) for side in (2, -2))
    loose, close = edge / (1 + (e.offset / K.loose_slip) ** 4), edge / (1 + (e.offset / K.close_slip) ** 2)
    inside, outside = np.maximum(e.alike[MIDDLE + 1], e.alike[MIDDLE + 2]), e.alike[MIDDLE - 2]
    outer, inner = (_look_up(posterior, e.taps[MIDDLE + side]) for side in (-2, 2))
    blank, expected = 1 - _saturated(e.steps[MIDDLE], e.half), gains.mean() * light @ scene.edges[rows.SHADING_STEP]
    step, due = (e.taps[MIDDLE + 1] - e.taps[MIDDLE - 1])[:3].mean(axis=0), _saturated(expected, 2 * e.half)
    of_outline = {
        "outline": loose,
        "outline_close": close,
        "outline_strong": loose * _saturated(e.step, K.strong_step * e.half),
        "paint_inside": inside,
        "paint_outside": outside,
        "paint_beyond": e.alike[0],
        "paint_bounded": inside * (1 - outside),
        "paint_edges": loose * inside,
        "paint_edges_close": close * inside * (1 - outside),
        "leaking": inside * outside * blank,
        "hidden": (1 - inside) * (1 - loose),
        "clutter": _saturated(e.steps[1], e.half),
        "posterior_outside": outer,
        "posterior_step": inner * (1 - outer),
        "outline_loose": rough * e.paint / (1 + (e.offset / K.loose_slip) ** 2),
        "inside_close": inside_close,
        "bounded_close": inside_close * (1 - outside_close),
    }
    of_inner = {
        "inner": loose,
        "inner_close": close,
        "inner_missing": due * blank,
        "inner_sign": expected * step / (np.hypot(expected, e.half) * np.hypot(step, e.half)),
        "inner_expected": due,
        "inner_met": due * loose,
    }
    matches = weights * loose * inside
    sectors, parallel = np.sort(matches.reshape(-1, SECTORS).mean(axis=0)), abs(matches @ (e.normals / scene.tap) ** 2)
    return {
        **{name: outline @ values / (outline.sum() + 1) for name, values in of_outline.items()},
        **{name: within * inside @ values / (within.sum() + 0.1 * count) for name, values in of_inner.items()},
        "inner_fraction": within.mean(),
        "edges": weights @ loose / count,
        "edges_coloured": max(matches.sum() ** 2 - parallel**2, 0) ** 0.5 / count,
        "best_quarter": sectors[-SECTORS // 4 :].mean(),
        "best_half": sectors[-SECTORS // 2 :].mean(),
        "worst_quarter": sectors[: SECTORS // 4].mean(),
        "visible_edges": matches.sum() / (weights @ inside + 0.1 * count),
        "valid": e.valid.mean(),
    }


def pose_features(
    frame: Frame,
    levels: int,
    lens: np.ndarray,
    contours: Contours,
    poses: np.ndarray,
    count: int,
    taps: float,
    posterior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    table, paints, likeness = (np.empty((len(poses), width), np.float32) for width in (len(POSE_FEATURES), 3, count))
    views = np.empty(len(poses), np.int32)
    for n, pose in enumerate(poses):
        scene = _Scene(frame, levels, lens, contours, count, taps, pose)
        features, light, likeness[n] = _surface_features(scene, gains := scene.fit_paint(), posterior)
        features |= _edge_features(scene, gains, posterior, light)
        features["backlight"] = light[1:] @ contours.sights[:, scene.view]
        table[n], views[n], paints[n] = [features[name] for name in POSE_FEATURES], scene.view, gains[:, 0]
    return table, views, paints, likeness
