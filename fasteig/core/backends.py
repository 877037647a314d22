"""The choice between the compiled kernels and their NumPy twins, which share module and function names."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from fasteig.kernels.forks import NO_FORK

PACKAGES = {"compiled": "fasteig.kernels", "reference": "fasteig.reference"}


class Backend:
    """`backend.features` is the module of that kernel family, imported on first use: Numba is slow to load."""

    if TYPE_CHECKING:  # the compiled kernels and their stubs give the types of both back ends
        from fasteig.kernels import (
            blending,
            cells,
            clusters,
            correlation,
            differences,
            features,
            fit,
            foreground,
            fourier,
            hypotheses,
            light,
            measure,
            network,
            orientations,
            overlaps,
            pixels,
            quadtree,
            refine,
            registration,
            render,
            rigid,
            spectra,
            templates,
            viewpoint,
            visibility,
        )
    else:

        def __getattr__(self, family: str) -> ModuleType:
            if family.startswith("_"):
                raise AttributeError(family)
            with NO_FORK:  # an import holds its module's lock
                module = import_module(f"{PACKAGES[self.name]}.{family}")
            setattr(self, family, module)
            return module

    def __init__(self, name: str) -> None:
        self.name = name

    @staticmethod
    def named(name: str) -> "Backend":
        if not isinstance(name, str) or name not in PACKAGES:
            raise ValueError(f"backend={name!r} is unknown; use 'compiled' or 'reference'")
        return COMPILED if name == "compiled" else REFERENCE

    def __reduce__(self) -> tuple[Callable[[str], "Backend"], tuple[str]]:
        return Backend.named, (self.name,)


COMPILED, REFERENCE = Backend("compiled"), Backend("reference")
