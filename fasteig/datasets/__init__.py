"""Rendered objects and scenes with exact ground truth, for tests, benchmarks and the demo."""

from .objects import Views, object_name, object_views, render
from .scenes import Placed, RenderedScene, clutter, cluttered_scene, compose, empty_room, occluder, place, room_scene

__all__ = [
    "Placed",
    "RenderedScene",
    "Views",
    "clutter",
    "cluttered_scene",
    "compose",
    "empty_room",
    "object_name",
    "object_views",
    "occluder",
    "place",
    "render",
    "room_scene",
]
