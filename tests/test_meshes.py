"""From a mesh to a pose."""

import csv
import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import trimesh
from conftest import iou
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation

import fasteig
from fasteig import datasets
from fasteig.cli.main import main

CAMERA = fasteig.Camera([[700, 0, 316], [0, 705, 243], [0, 0, 1]], [-0.2, 0.08, 0.001, -0.001, 0], (640, 480))
BRACKET, BENCH = datasets.part_mesh("bracket"), np.full((480, 640, 3), (90, 100, 110))


def turned(azimuth, tilt=125, roll=0):
    return Rotation.from_euler("zxz", (azimuth, tilt, roll), degrees=True).as_matrix()


def degrees_between(first, second):
    return np.degrees(Rotation.from_matrix(first.T @ second).magnitude())


def shot(mesh, rotation, translation, backdrop=BENCH, **options):
    frame, mask = datasets.draw_part(backdrop, mesh, CAMERA, rotation, translation, **options)
    return (frame + np.random.default_rng(0).normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8), mask


def detector_for(model, distances=(420, 650), **options):
    return fasteig.Detector(model, camera=CAMERA, distances=distances, **{"angles": (-30, 30), "threads": 1} | options)


@cache
def detector_of(name):
    return detector_for(fasteig.train_mesh(datasets.part_mesh(name), name, elevations=(15, 60)))


@pytest.mark.parametrize("name", ["bracket", "mug", "crank"])
def test_the_pose_is_precise_in_any_paint_and_anywhere_in_the_frame(name):
    rng, errors = np.random.default_rng(1), []
    for x, y in ((0, 30), (-160, -70), (150, 120), (140, -60), (-130, 130)):
        rotation, translation = turned(rng.uniform(0, 360), rng.uniform(120, 135), rng.uniform(-15, 15)), (x, y, 520)
        colour = tuple(rng.permutation([230, 150, 30]))
        [found] = detector_of(name).detect(shot(datasets.part_mesh(name), rotation, translation, colour=colour)[0])
        # A handle that lies within the mug's own outline is too faint to give its azimuth, so only its axis is held.
        turn = np.degrees(np.arccos(min(found.rotation[:, 2] @ rotation[:, 2], 1)))
        errors.append(
            (
                turn if name == "mug" else degrees_between(found.rotation, rotation),
                np.linalg.norm(found.translation - translation),
            )
        )
    assert (np.median(errors, axis=0) < (0.7, 3)).all()
    assert (np.max(errors, axis=0) < (3, 10)).all()


def test_an_occluder_does_not_pull_the_pose_and_is_masked_and_restored():
    whole, mask = shot(BRACKET, turned(30), (0, 0, 480))
    frame, cover = shot(datasets.part_mesh("bolt"), turned(0, 90, 10), (20, 40, 430), whole, colour=(40, 90, 220))
    [found] = detector_of("bracket").detect(frame)
    assert (cover & mask).sum() > 0.2 * mask.sum()
    assert degrees_between(found.rotation, turned(30)) < 1.5
    assert_allclose(found.translation, (0, 0, 480), atol=5)
    assert iou(found.full_mask, mask) > 0.95
    assert iou(found.mask, mask & ~cover) > 0.85
    assert np.median(np.abs(found.restore(frame).astype(int) - whole)[mask & cover]) < 15
    assert found.residual[(mask & cover)[found.slices]].mean() > 4 * found.residual[found.mask_crop].mean()
    assert_allclose(
        found.box,
        np.array([*np.nonzero(mask)[::-1]] * 2).min(axis=1) * [1, 1, 0, 0]
        + [0, 0, *np.argwhere(mask).max(axis=0)[::-1] + 1],
        atol=1.5,
    )
    assert (fasteig.draw(frame, [found]) == (255, 48, 48)).all(axis=2).sum() > 30


@pytest.mark.parametrize("colour", [(25, 25, 28), (240, 240, 235)])
def test_dark_and_white_parts_are_found_in_a_room_at_any_rotation(colour):
    detector = detector_for(fasteig.train_mesh(BRACKET), angles=(0, 360))
    for seed, rotation in enumerate(Rotation.random(4, 1).as_matrix()):
        room = np.array(Image.fromarray(datasets.cluttered_scene(seed).frame).resize((640, 480)))
        [found] = detector.detect(shot(BRACKET, rotation, (40 * seed - 60, 20, 520), room, colour=colour)[0])
        assert degrees_between(found.rotation, rotation) < 3


def test_a_handle_that_stands_out_gives_a_mug_its_azimuth():
    for azimuth in (0, 25, 160, 200, 335):
        [found] = detector_of("mug").detect(shot(datasets.part_mesh("mug"), turned(azimuth), (0, 30, 520))[0])
        assert degrees_between(found.rotation, turned(azimuth)) < 5


def test_every_copy_on_a_tray_is_found_once():
    frame, places = BENCH, [(x, y, 640) for x in (-210, -105, 0, 105, 210) for y in (-130, 10, 150)]
    for number, place in enumerate(places):
        frame = datasets.draw_part(frame, datasets.part_mesh("bolt"), CAMERA, turned(24 * number), place)[0]
    found = detector_for(detector_of("bolt").models[0], (550, 800)).detect(frame)
    gaps = np.linalg.norm(np.array([each.translation for each in found])[:, None] - places, axis=2)
    assert sorted(gaps.argmin(axis=1)) == list(range(len(places)))
    assert gaps.min(axis=1).max() < 15


def test_a_mesh_without_paint_has_none_in_grey_frames_either():
    [found] = detector_of("bracket").detect(shot(BRACKET, turned(30), (0, 0, 500), colour=(20, 20, 20))[0][..., 0])
    assert degrees_between(found.rotation, turned(30)) < 2


def test_paint_tells_two_parts_of_one_shape_apart_even_in_dim_light():
    colours = {"red": (200, 40, 30), "blue": (40, 70, 200)}
    models = [
        fasteig.train_mesh((*BRACKET, np.full(BRACKET[0].shape, colour, np.uint8)), name, elevations=(15, 60))
        for name, colour in colours.items()
    ]
    frame = shot(BRACKET, turned(30), (-90, 0, 500), colour=colours["red"])[0]
    frame, detector = shot(BRACKET, turned(80), (80, 20, 500), frame, colour=colours["blue"])[0], detector_for(models)
    for shown in (frame, frame // 3):
        assert sorted((each.name, each.translation[0] > 0) for each in detector.detect(shown)) == [
            ("blue", True),
            ("red", False),
        ]


def test_what_is_ignored_is_not_found_and_a_timeout_is_kept():
    frame, mask = shot(BRACKET, turned(30), (0, 0, 480))
    assert detector_of("bracket").detect(frame, ignore=np.ones_like(mask)) == []
    assert detector_of("bracket").detect(frame, timeout=0).timed_out
    maps = detector_of("bracket").searcher.method.maps(
        detector_of("bracket").searcher.read(frame), detector_of("bracket").models[0]
    )
    peak = np.unravel_index(maps["coarse score"].argmax(), maps["edges"].shape) / np.array(maps["edges"].shape)
    assert_allclose(peak, 0.45, atol=0.15)


def test_nothing_is_found_among_other_parts():
    frame = shot(
        datasets.part_mesh("gear"),
        turned(10),
        (-60, 0, 500),
        shot(datasets.part_mesh("bolt"), turned(0), (90, 30, 500))[0],
    )[0]
    assert detector_of("bracket").detect(frame) == []
    assert detector_of("bracket").detect(np.zeros((480, 640), np.uint8)) == []


@pytest.mark.parametrize(("unit", "offset"), [(1e-3, (0, 0, 0)), (1, (-90, 60, 40))])
def test_any_unit_and_an_origin_outside(unit, offset):
    mesh, rotation = ((BRACKET[0] + offset) * unit, BRACKET[1]), turned(200)
    translation = (np.array([30, 10, 520]) - rotation @ offset) * unit
    detector = detector_for(
        fasteig.train_mesh(mesh, elevations=(20, 50)), np.linalg.norm(translation) * np.array([0.9, 1.1])
    )
    [found] = detector.detect(shot(mesh, rotation, translation)[0])
    assert_allclose(found.translation, translation, atol=5 * unit)


def test_a_region_grey_frames_pickling_and_other_models_beside_it(model):
    frame = shot(
        BRACKET,
        turned(30),
        (100, 40, 500),
        datasets.compose(BENCH.astype(float), [datasets.place(0, 40, (120, 140))]).frame,
    )[0]
    both = detector_for([detector_of("bracket").models[0], model], angles={"bracket": (-30, 30)})
    assert {found.name: found.rotation is None for found in both.detect(frame)} == {"bracket": False, "robot": True}
    copy = pickle.loads(pickle.dumps(detector_of("bracket")))
    for [found] in (copy.detect(frame, roi=(301, 151, 620, 450)), copy.detect(frame[..., 2])):
        assert_allclose(pickle.loads(pickle.dumps(found)).translation, (100, 40, 500), atol=5)
    with pytest.raises(ValueError, match="320x240 pixels, but the camera was calibrated at 640x480"):
        copy.detect(frame[::2, ::2])


@pytest.mark.parametrize(
    ("name", "rotations", "axes"), [("bracket", 1, 0), ("gear", 4, 0), ("bolt", 6, 0), ("bearing", 2, 0), ("mug", 1, 0)]
)
def test_symmetries(name, rotations, axes):
    symmetry = fasteig.train_mesh(datasets.part_mesh(name)).symmetry
    assert (len(symmetry.rotations), len(symmetry.axes)) == (rotations, axes)


@pytest.mark.parametrize("shape", ["cylinder", "box", "icosphere", "cone"])
def test_equal_poses_are_reported_as_one(shape):
    options = {"cylinder": (1, 3), "box": ((1, 1, 1),), "icosphere": (), "cone": (1, 2)}[shape]
    symmetry, rng = fasteig.train_mesh(getattr(trimesh.creation, shape)(*options)).symmetry, np.random.default_rng(0)
    same = turned(90 if shape == "box" else 47, 0 if shape == "cone" else 180)
    for rotation, reference in Rotation.random(10, rng).as_matrix().reshape(5, 2, 3, 3):
        first, second = (
            symmetry.nearest(np.column_stack([each, (0, 0, 9)]), reference) for each in (rotation, rotation @ same)
        )
        assert_allclose(first, second, atol=0.01)


def test_a_tracker_follows_a_symmetric_part_without_jumps():
    tracker, last = fasteig.Tracker(detector_of("bearing"), search_every=6), None
    for step in range(40):
        translation = (4 * step - 80, 10, 500 + step)
        [found] = tracker.update(shot(datasets.part_mesh("bearing"), turned(5 * step), translation)[0])
        assert found.track_id == 1
        assert_allclose(found.translation, translation, atol=8)
        assert last is None or 2 < degrees_between(found.rotation, last) < 8
        last = found.rotation


def textured_box():
    box = trimesh.creation.box((90, 60, 40))
    box.unmerge_vertices()
    texture = np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    uv = (box.vertices[:, :2] + box.vertices[:, 2:] * 0.7) / 130 + 0.5
    box.visual = trimesh.visual.TextureVisuals(
        uv, trimesh.visual.material.SimpleMaterial(Image.fromarray(texture), [255] * 4)
    )
    return box


@pytest.mark.parametrize("suffix", ["ply", "obj", "stl", "glb", "gltf", "off"])
def test_formats(suffix, tmp_path):
    trimesh.Trimesh(*BRACKET, process=False).export(tmp_path / f"my part.{suffix}")
    model = fasteig.train_mesh(tmp_path / f"my part.{suffix}")
    assert (model.name, model.colour) == ("my part", False)
    assert_allclose(model.vertices[model.faces], BRACKET[0][BRACKET[1]], atol=1e-4)


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_a_texture_is_read_saved_and_opened(suffix, tmp_path):
    textured_box().export(tmp_path / f"box.{suffix}")
    model, given = (
        fasteig.train_mesh(tmp_path / f"box.{suffix}", up="-y", elevations=(-10, 70)),
        fasteig.train_mesh(textured_box(), up="-y", elevations=(-10, 70)),
    )
    model.save(tmp_path / "box.npz")
    opened = fasteig.load(tmp_path / "box.npz")
    assert (opened.name, opened.up, opened.elevations) == ("box", "-y", (-10, 70))
    assert_array_equal(opened.views[0], model.views[0])
    assert np.abs(model.views[0].astype(int) - given.views[0]).mean() < 1 < 30 < model.views[0][model.masks[0]].std()


def test_a_file_of_format_2_opens_whole_and_gives_the_pose():
    model = fasteig.load(Path(__file__).parent / "data" / "mesh-2.npz")
    assert (model.name, model.up, model.elevations, model.faces.shape) == ("step", "z", (15, 60), (24, 3))
    assert_array_equal(np.unique(model.mesh.colours), (30, 60, 220))
    frame = shot((model.vertices, model.faces), turned(40), (10, 20, 500), colour=(220, 60, 30))[0]
    assert_allclose(detector_for(model).detect(frame)[0].translation, (10, 20, 500), atol=5)


def test_a_dense_scan_is_simplified_and_keeps_its_shape():
    dense = trimesh.creation.icosphere(6).apply_scale((3, 2, 1))
    model = fasteig.train_mesh(dense)
    assert len(model.solid.surface.faces) < len(model.faces) == len(dense.faces)
    assert_allclose(np.linalg.norm(model.solid.points * model.solid.radius / (3, 2, 1), axis=1), 1, atol=0.005)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.stl", b"", "no triangles"),
        (
            "a.ply",
            b"ply\nformat binary_little_endian 1.0\nelement vertex 90\nproperty float x\nend_header\n12",
            "damaged",
        ),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no surface"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "NaN"),
        ("a.glb", b"glTF" + bytes(30), "damaged"),
        ("a.step", b"ISO-10303-21;", "export the part"),
    ],
)
def test_bad_files_are_named(name, content, words, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=words) as error:
        fasteig.train_mesh(tmp_path / name)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"distances": (0.4, 0.9)}, "fills the frame"),
        ({"distances": (4000, 90_000)}, "speck"),
        ({"distances": (900, 400)}, "the smaller first"),
        ({"distances": None}, "needs camera"),
        ({"scales": (1, 2)}, "in place of scales"),
        ({"method": "paper"}, "default method"),
    ],
)
def test_bad_searches_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        detector_for(fasteig.train_mesh(BRACKET), **options)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trimesh.Trimesh(*BRACKET).export("obj_000005.stl")
    (tmp_path / "camera.json").write_text(json.dumps({"K": CAMERA.matrix.tolist(), "D": CAMERA.distortion.tolist()}))
    (frames := tmp_path / "000002" / "rgb").mkdir(parents=True)
    Image.fromarray(shot(BRACKET, turned(30), (20, 0, 500))[0]).save(frames / "000017.png")
    assert main(["train", "obj_000005.stl", "--elevations", "25", "45"]) == 0
    search = ["-m", "obj_000005.npz", str(frames), "--angles", "-10", "10"]
    assert main(["detect", *search]) == 1
    assert "needs --camera and --distances" in capsys.readouterr().err
    search += ["--camera", "camera.json", "--distances", "450", "550"]
    for command, *output in (("detect", "a.csv"), ("track", "a.jsonl"), ("detect", "bop.csv", "--format", "bop")):
        assert main([command, *search, "-o", *output]) == 0
    [row], [bop] = (csv.DictReader((tmp_path / name).read_text().splitlines()) for name in ("a.csv", "bop.csv"))
    record = json.loads((tmp_path / "a.jsonl").read_text())
    assert_allclose(record["translation"], (20, 0, 500), atol=4)
    assert (bop["scene_id"], bop["im_id"], bop["obj_id"]) == ("2", "17", "5")
    expected = np.append(record["translation"], record["rotation"])
    assert_allclose(np.float64(list(row.values())[-12:]), expected, atol=1e-4)
    assert_allclose(np.float64(f"{bop['t']} {bop['R']}".split()), expected, atol=1e-4)
