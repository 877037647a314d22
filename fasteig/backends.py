"""The choice between the compiled kernels and their NumPy twins, which share module and function names."""

from importlib import import_module
from types import ModuleType
from typing import Any

PACKAGES = {"compiled": "fasteig.kernels", "reference": "fasteig.reference"}


class Backend:
    """`backend.features` is the module of that kernel family, imported on first use: Numba is slow to load."""

    def __init__(self, name: str) -> None:
        self.name = name

    @staticmethod
    def named(name: str) -> "Backend":
        if not isinstance(name, str) or name not in PACKAGES:
            raise ValueError(f"backend={name!r} is unknown; use 'compiled' or 'reference'")
        return COMPILED if name == "compiled" else REFERENCE

    def __getattr__(self, family: str) -> ModuleType:
        if family.startswith("_"):
            raise AttributeError(family)
        module = import_module(f"{PACKAGES[self.name]}.{family}")
        setattr(self, family, module)
        return module

    def __reduce__(self) -> tuple[Any, ...]:
        return Backend.named, (self.name,)


COMPILED, REFERENCE = Backend("compiled"), Backend("reference")
