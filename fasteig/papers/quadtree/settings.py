"""The constants of the quadtree paper."""

from dataclasses import dataclass, replace
from typing import Any

from fasteig.core.checks import number, whole_number


@dataclass(frozen=True, kw_only=True)
class QuadtreeSettings:
    """What `Detector(method="paper")` runs with. The defaults are the published values, where the paper gives any.

    Parameters
    ----------
    n_components : int, optional
        The dimension of every eigenspace; sub-images of lower rank are discarded.
    rho : float, optional
        The least m1 at which M is not zero (equation 2). The paper gives no value.
    candidates : int, optional
        How many positions with the highest M are examined.
    levels : int, optional
        The depth of the quadtree, lmax.
    acceptance : float, optional
        The normalised distance (equation 3) below which a sub-image votes.
    rejection : float, optional
        The distance above which, for all poses, a sub-image's children are skipped.
    vote_threshold : float, optional
        The vote to exceed at the last level; at level l it is this over 4 ** (levels - l).
    size_variation : float, optional
        Training always includes the views enlarged and reduced by this fraction.
    interpolation : int, optional
        Points of the manifold from one view to the next; 1 is the views alone.
    size_interpolation : int, optional
        The same from one training size to the next.
    search_window : bool, optional
        Look only at pixels that belong to the object in every view, for cluttered backgrounds.

    Examples
    --------
    >>> QuadtreeSettings.for_clutter(levels=3).candidates
    1000
    """

    n_components: int = 12
    rho: float = 0.65
    candidates: int = 100
    levels: int = 4
    acceptance: float = 0.1
    rejection: float = 0.9
    vote_threshold: float = 2.0
    size_variation: float = 0.05
    interpolation: int = 4
    size_interpolation: int = 4
    search_window: bool = False

    def __post_init__(self) -> None:
        for name, most in (
            ("n_components", 256),
            ("candidates", 10**6),
            ("levels", 6),
            ("interpolation", 32),
            ("size_interpolation", 32),
        ):
            whole_number(getattr(self, name), name, 1, most)
        number(self.rho, "rho", 0, 1)
        number(self.acceptance, "acceptance", 0, 100)
        number(self.rejection, "rejection", self.acceptance, 100)
        number(self.vote_threshold, "vote_threshold", 0, 10**4)
        number(self.size_variation, "size_variation", 0, 0.5)

    @classmethod
    def for_clutter(cls, **changes: Any) -> "QuadtreeSettings":
        """Section 3.3.2: the search window, acceptance at 0.35 and 1,000 candidates. Clutter lowers m1, so rho too."""
        return replace(cls(search_window=True, acceptance=0.35, candidates=1000, rho=0.5), **changes)
