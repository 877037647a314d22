"""Other forms of a model to search for: its negative, and what it has in common with others of its kind."""

from dataclasses import replace
from typing import NamedTuple

from scipy import ndimage as ndi

from fasteig.detection import parameters as p
from fasteig.objects.model import ObjectModel

from .geometry import typical_size


class Style(NamedTuple):
    """What a band's templates make of their model."""

    negative: bool = False  # its contrast is reversed
    similar: bool = False  # its fine markings are dropped
    effort: float = 1.0  # a factor on the number of eigenimages


def negative_of(model: ObjectModel) -> ObjectModel:
    return replace(model, views=tuple(~view for view in model.views))


def kind_of(model: ObjectModel) -> ObjectModel:
    """Without its fine markings: a median filter along rows, then columns, keeps outlines and large patches."""
    side = 2 * round(p.KIND_SMOOTHING * typical_size(model) / 2) + 1
    views = (ndi.median_filter(ndi.median_filter(view, (1, side, 1)), (side, 1, 1)) for view in model.views)
    return replace(model, views=tuple(views))
