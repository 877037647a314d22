"""Learn an object from a few photographs, and find it in camera frames even when half of it is hidden."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .archive import load
    from .drawing import draw
    from .eigenspace import Eigenspace
    from .files import read_image
    from .model import ObjectModel
    from .scene.background import BackgroundModel, Separation
    from .scene.learning import train_background
    from .scene.paper.algorithms import Layers, algorithm_a, algorithm_b
    from .scene.paper.settings import SceneSettings
    from .scene.parser import Scene, SceneParser
    from .search.correlation import TemplateMatcher, match_templates, sliding_projections
    from .search.detection import Detection, Detections
    from .search.detector import Detector
    from .search.paper.blocks import measure_maps, quadtree_verdict
    from .search.paper.settings import QuadtreeSettings
    from .search.tracker import Tracker
    from .training import train

__version__ = "0.1.0"

# Loaded on first use, so that `fasteig --help` and programs that use one part start quickly.
_MODULES = {
    "archive": ["load"],
    "drawing": ["draw"],
    "eigenspace": ["Eigenspace"],
    "files": ["read_image"],
    "model": ["ObjectModel"],
    "scene.background": ["BackgroundModel", "Separation"],
    "scene.learning": ["train_background"],
    "scene.paper.algorithms": ["Layers", "algorithm_a", "algorithm_b"],
    "scene.paper.settings": ["SceneSettings"],
    "scene.parser": ["Scene", "SceneParser"],
    "search.correlation": ["TemplateMatcher", "match_templates", "sliding_projections"],
    "search.detection": ["Detection", "Detections"],
    "search.detector": ["Detector"],
    "search.paper.blocks": ["measure_maps", "quadtree_verdict"],
    "search.paper.settings": ["QuadtreeSettings"],
    "search.tracker": ["Tracker"],
    "training": ["train"],
}

__all__ = [
    "BackgroundModel",
    "Detection",
    "Detections",
    "Detector",
    "Eigenspace",
    "Layers",
    "ObjectModel",
    "QuadtreeSettings",
    "Scene",
    "SceneParser",
    "SceneSettings",
    "Separation",
    "TemplateMatcher",
    "Tracker",
    "algorithm_a",
    "algorithm_b",
    "draw",
    "load",
    "match_templates",
    "measure_maps",
    "quadtree_verdict",
    "read_image",
    "sliding_projections",
    "train",
    "train_background",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plot"):
        return import_module(f".{name}", __name__)
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f".{module}", __name__), name)
            return value
    raise AttributeError(f"module 'fasteig' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "datasets", "plot"]
