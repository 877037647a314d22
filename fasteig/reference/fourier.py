import numpy as np


def spectral(shape: tuple[int, int]) -> tuple[int, int]:
    return shape


class Workspace:
    def __init__(self, shape: tuple[int, int], batch: int, batches: int, inverse: bool) -> None:
        self.inverse = inverse
        self.source = np.zeros((batch, shape[0], 2 * shape[1]), np.float32)
        self.targets = np.zeros((batch * batches, *self.source.shape[1:]), np.float32)

    def run(self, number: int) -> None:
        source = self.source.view(np.complex64).astype(complex)
        result = np.fft.ifft2(source, norm="forward") if self.inverse else np.fft.fft2(source)
        self.targets[number * len(source) :][: len(source)].view(np.complex64)[...] = result


workspace = Workspace
