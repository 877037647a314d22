"""The commands that look at frames: detect, track, separate and parse."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

import fasteig
from fasteig.core.checks import number, whole_number
from fasteig.core.images import Encoding, with_depth
from fasteig.core.threads import thread_count
from fasteig.detector import Detector
from fasteig.io.drawing import dimmed
from fasteig.io.export import coco_annotation
from fasteig.meshes.model import MeshModel
from fasteig.objects.detections import Detections
from fasteig.objects.model import ObjectModel
from fasteig.scenes.background import BackgroundModel
from fasteig.scenes.tracker import PATIENCE, BackgroundTracker

from .batch import Job, Outcome, Work, run
from .inputs import Source
from .outputs import Picture
from .results import DETECTION_COLUMNS, POSE_COLUMNS, REGION_COLUMNS, Findings, Record

UNTRACKED_COLUMNS = tuple(column for column in DETECTION_COLUMNS if column != "track_id")
OBJECT_MASKS = r"mask-\d+"
UNKNOWN_ROOM = "it shows no room that the background model knows, or nearly all of the room is hidden"

Model = TypeVar("Model", ObjectModel, BackgroundModel)
State = TypeVar("State")


def _loaded(path: Path, kind: type[Model]) -> Model:
    model = fasteig.load(path)
    if not isinstance(model, kind):
        found = "an object" if isinstance(model, ObjectModel) else "a background"
        raise ValueError(f"{path} is {found} model; -m takes objects, -b a background")
    return model


def _object_models(options: Namespace) -> list[ObjectModel]:
    if options.min_score is not None:
        number(options.min_score, "--min-score", 0, 1)
    return [_loaded(path, ObjectModel) for path in options.models]


def detector_of(options: Namespace, threads: int | None) -> Detector:
    models = _object_models(options)
    meshes = [isinstance(model, MeshModel) for model in models]
    if any(meshes) and not (options.camera and options.distances):
        raise ValueError(f"{options.models[meshes.index(True)]} is a mesh, so it needs --camera and --distances")
    if getattr(options, "format", None) == "bop" and not all(meshes):
        raise ValueError(f"--format bop is for meshes, which {options.models[meshes.index(False)]} is not")
    return Detector(
        models,
        options.scales,
        options.angles,
        threads,
        camera=options.camera and fasteig.Camera.load(options.camera),
        distances=options.distances,
        polarity=options.polarity,
        match=options.match,
        method=options.method,
        white_level=options.white_level,
        black_level=options.black_level,
    )


def _encoding(options: Namespace, room: BackgroundModel | None = None) -> Encoding:
    """Files are RGB, whatever a background was trained on; its levels serve unless others are given."""
    return (room.encoding if room else Encoding()).replace("rgb", options.white_level, options.black_level)


def _mask(options: Namespace, kind: str, mask: np.ndarray) -> Picture:
    return Picture(options.masks, kind, mask * np.uint8(255))


def _restored(options: Namespace, kind: str, pixels: np.ndarray, room: BackgroundModel | None = None) -> Picture:
    return Picture(options.restore, kind, _encoding(options, room).rgb(pixels))


def _outcome(found: Detections, frame: np.ndarray, options: Namespace, room: BackgroundModel | None = None) -> Outcome:
    """In a known room, each object is restored in a picture of its own."""
    pictures = []
    if options.masks:
        pictures += [_mask(options, f"mask-{item.track_id or n}", item.mask) for n, item in enumerate(found, 1)]
    if options.restore and room:
        pictures += [_restored(options, f"restored-{n}", item.restore(frame), room) for n, item in enumerate(found, 1)]
    elif options.restore:
        restored = frame
        for item in sorted(found, key=lambda item: -item.visible_fraction):
            restored = item.restore(restored)
        pictures.append(_restored(options, "restored", restored))
    if options.annotate:
        drawn = fasteig.draw(frame, found, white_level=options.white_level, black_level=options.black_level)
        pictures.append(Picture(options.annotate, "annotated", drawn))
    return Outcome(Findings(found.to_records(), found.to_coco), pictures)


def _run(options: Namespace, detector: Detector, work: Work, threads: int, columns: tuple[str, ...]) -> int:
    names, files = [model.name for model in detector.models], [*options.models, *filter(None, [options.camera])]
    columns += POSE_COLUMNS * bool(detector.camera)
    return run(options, Job(work, threads, files, names, columns, OBJECT_MASKS, "restored"))


def detect(options: Namespace) -> int:
    if options.min_visible is not None:
        number(options.min_visible, "--min-visible", 0, 1)
    if options.max_count is not None:
        whole_number(options.max_count, "--max-count", 0)
    threads, detector = thread_count(options.threads), detector_of(options, 1)  # a thread for each frame

    def work(_: Source, frame: np.ndarray) -> Outcome:
        found = detector.detect(frame, options.min_score, options.min_visible, options.max_count, options.roi)
        return _outcome(found, frame, options)

    return _run(options, detector, work, threads, UNTRACKED_COLUMNS)


def _per_sequence(start: Callable[[], State]) -> Callable[[Source], State]:
    """The state for each frame in turn. Single images follow on from each other; a video or a stack starts afresh."""
    states: dict[int | None, State] = {None: start()}

    def state_for(source: Source) -> State:
        sequence = None if source.frame is None else source.input_number
        if sequence not in states:
            states.clear()
            states[sequence] = start()
        return states[sequence]

    return state_for


def track(options: Namespace) -> int:
    detector = detector_of(options, options.threads)
    tracker = fasteig.Tracker(
        detector, max_missed=options.max_missed, smoothing=options.smoothing, min_score=options.min_score
    )
    reset_for = _per_sequence(tracker.reset)

    def work(source: Source, frame: np.ndarray) -> Outcome:
        reset_for(source)
        return _outcome(tracker.update(frame, options.roi), frame, options)

    return _run(options, detector, work, 1, DETECTION_COLUMNS)


def _flagged(outcome: Outcome, frame: np.ndarray, records: list[Record]) -> Outcome:
    """The outcome for a frame of an unknown room: a row that says so, and then `records`."""
    height, width = frame.shape[:2]
    row = {"name": "unknown room", "box": [0, 0, width, height], "area": height * width}
    return Outcome(outcome.findings._replace(records=[row, *records]), outcome.pictures, UNKNOWN_ROOM)


def _watcher(options: Namespace, room: BackgroundModel | None) -> BackgroundTracker:
    return BackgroundTracker(
        room,
        options.threads,
        patience=PATIENCE if options.patience is None else whole_number(options.patience, "--patience", 1),
        channels="rgb",
        white_level=options.white_level,
        black_level=options.black_level,
    )


def _learns(options: Namespace) -> bool:
    learns = options.adapt or options.background is None
    if options.patience is not None and not learns:
        raise ValueError("--patience is for a background that goes on learning; add --adapt")
    return learns


def separate(options: Namespace) -> int:
    given = options.background and _loaded(options.background, BackgroundModel)
    watcher_for = _per_sequence(lambda: _watcher(options, given)) if _learns(options) else None

    def work(source: Source, frame: np.ndarray) -> Outcome:
        if watcher_for:
            parts = watcher_for(source).update(frame)
        else:
            parts = given.separate(
                frame, 1, channels="rgb", white_level=options.white_level, black_level=options.black_level
            )
        encoding, shape = parts.encoding, frame.shape[:2]
        regions = [(box, np.s_[box[1] : box[3], box[0] : box[2]]) for box in parts.boxes]
        records = [{"name": "foreground", "box": list(box), "area": int(parts.mask[at].sum())} for box, at in regions]

        def coco(image_id: int, _: dict[str, int]) -> list[Record]:
            return [coco_annotation(image_id, 1, box, parts.mask[at], at, shape) for box, at in regions]

        pictures = [_mask(options, "mask", parts.mask)] if options.masks else []
        if options.restore:
            pictures.append(Picture(options.restore, "background", encoding.rgb(parts.background)))
        if options.annotate:
            pictures.append(
                Picture(options.annotate, "annotated", dimmed(with_depth(encoding.rgb(frame), 3), parts.mask))
            )
        outcome = Outcome(Findings(records, coco), pictures)
        return outcome if parts.known_room else _flagged(outcome, frame, [])

    threads, files = 1 if watcher_for else thread_count(options.threads), [options.background] if given else []
    return run(options, Job(work, threads, files, ["foreground"], REGION_COLUMNS, "mask", "background"))


def parse(options: Namespace) -> int:
    models, room, learns = _object_models(options), _loaded(options.background, BackgroundModel), _learns(options)
    parser = fasteig.SceneParser(
        room,
        models,
        options.scales,
        options.threads if learns else 1,
        angles=options.angles or (0, 0),
        channels="rgb",
        polarity=options.polarity,
        match=options.match,
        method=options.method,
        white_level=options.white_level,
        black_level=options.black_level,
    )
    watcher_for = _per_sequence(lambda: _watcher(options, room)) if learns else None

    def work(source: Source, frame: np.ndarray) -> Outcome:
        if watcher_for:
            parser.background = watcher_for(source)
        scene = parser.parse(frame, options.min_score)
        outcome = _outcome(scene.detections, frame, options, room)
        if options.masks:
            outcome.pictures.append(_mask(options, "unexplained", scene.unexplained))
        if options.restore:
            outcome.pictures.append(_restored(options, "background", scene.background, room))
        return outcome if scene.known_room else _flagged(outcome, frame, [*outcome.findings.records])

    files, names = [options.background, *options.models], [model.name for model in models]
    threads, kinds = (
        1 if learns else thread_count(options.threads),
        (f"{OBJECT_MASKS}|unexplained", r"restored-\d+|background"),
    )
    return run(options, Job(work, threads, files, names, UNTRACKED_COLUMNS, *kinds))
