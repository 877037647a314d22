"""The product on rendered machine parts, so that it needs no files."""

import statistics
import time
from argparse import Namespace

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage as ndi
from scipy.spatial.transform import Rotation

import fasteig
from fasteig import datasets
from fasteig.io.drawing import caption, png, titled
from fasteig.io.writing import replacing

SHAPE, INSET = (720, 960), (320, 240)
CAMERA = fasteig.Camera(np.array([[1900, 0, 479.5], [0, 1900, 359.5], [0, 0, 1]]))
LOOKING_DOWN, DISTANCE = Rotation.from_euler("x", 130, degrees=True).as_matrix(), 600  # at the bench; millimetres
# From back to front: each part's paint, its x and y on the bench, and its angle there.
PARTS = {
    "bearing": ((70, 120, 190), (-65, 76), 25),
    "bracket": ((215, 125, 45), (95, 70), 200),
    "gear": ((205, 175, 70), (-45, -8), 10),
    "crank": ((75, 155, 105), (105, -42), 125),
    "bolt": ((190, 70, 65), (-62, -92), 0),
}
PHOTOGRAPHED, RESTORED = "crank", "gear"
VIEWS, SEARCHES = 36, 5


def _translation(name: str) -> np.ndarray:
    return LOOKING_DOWN @ (*PARTS[name][1], -15) + (0, 0, DISTANCE)


def _drawn(frame: np.ndarray, name: str, angle: float) -> tuple[np.ndarray, np.ndarray]:
    rotation = LOOKING_DOWN @ Rotation.from_euler("z", angle, degrees=True).as_matrix()
    return datasets.draw_part(frame, datasets.part_mesh(name), CAMERA, rotation, _translation(name), PARTS[name][0])


def _frame() -> np.ndarray:
    """The parts on a brushed grey bench, with soft shadows and noise."""
    rng = np.random.default_rng(0)
    grain = ndi.gaussian_filter(rng.normal(0, 25, SHAPE), (0.8, 40))
    frame = (grain + np.linspace(175, 205, SHAPE[0])[:, None])[..., None] + (0, 2, 5)
    for name, (_, _, angle) in PARTS.items():
        drawn, mask = _drawn(frame, name, angle)
        shadow = ndi.gaussian_filter(np.roll(mask, (10, -6), (0, 1)) * np.float32(0.3), 8)
        frame = drawn * (1 - shadow * ~mask)[..., None]
    return (frame + rng.normal(0.5, 1.5, frame.shape)).clip(0, 255).astype(np.uint8)


def _model(name: str) -> fasteig.ObjectModel:
    if name == PHOTOGRAPHED:
        angles = np.arange(VIEWS) * 360 / VIEWS
        images, masks = zip(*(_drawn(np.zeros((*SHAPE, 3), np.uint8), name, angle) for angle in angles))
        return fasteig.train(images, angles, masks, name=name)
    vertices, faces = datasets.part_mesh(name)
    paint = np.full(vertices.shape, PARTS[name][0], np.uint8)
    return fasteig.train_mesh((vertices, faces, paint), name, elevations=(20, 60))


def _picture(frame: np.ndarray, found: fasteig.Detections) -> np.ndarray:
    insets = {"The camera's frame": frame}
    for item in found:
        if item.name == RESTORED:
            window = tuple(slice(max(span.start - 25, 0), span.stop + 25) for span in item.slices)
            insets |= {f"The {RESTORED} as seen": frame[window], "and restored": item.restore(frame)[window]}
    column = np.zeros((SHAPE[0], INSET[0], 3), np.uint8)
    for place, (title, pixels) in zip(column.reshape(-1, *INSET[::-1], 3), insets.items()):
        place[:] = titled(np.array(ImageOps.fit(Image.fromarray(pixels), INSET)), title)
    return np.hstack([titled(fasteig.draw(frame, found), "Found; hatched where hidden"), column])


def demo(options: Namespace) -> None:
    print(f"Learning the {PHOTOGRAPHED} from {VIEWS} rendered photographs, and four parts from meshes...", flush=True)
    models, frame = [_model(name) for name in PARTS], _frame()
    meshes = [name for name in PARTS if name != PHOTOGRAPHED]
    angles, distances = dict.fromkeys(meshes, (-20, 20)), dict.fromkeys(meshes, (500, 750))
    detector = fasteig.Detector(models, angles=angles, threads=1, camera=CAMERA, distances=distances)
    times = []
    for _ in range(SEARCHES):
        start, found = time.perf_counter(), detector.detect(frame)
        times.append(1000 * (time.perf_counter() - start))
    print(f"Searched a {SHAPE[1]}x{SHAPE[0]} frame for all five in {statistics.median(times):.0f} ms on one thread:")
    for item in found:
        truth = PARTS[item.name][2] if item.name == PHOTOGRAPHED else np.linalg.norm(_translation(item.name))
        print(f"  {caption(item)} (truly {truth:.4g}), {item.visible_fraction:.0%} visible", flush=True)
    with replacing(options.output) as file:
        file.write(png(_picture(frame, found)))
    print(f"Wrote {options.output}")
