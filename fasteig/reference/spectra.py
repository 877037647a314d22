import numpy as np

from fasteig.kernels.layout import SPECTRUM_RUN as RUN


def load(planes: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    rows = (top + np.arange(out.shape[1])).clip(-1, planes.shape[1]) + 1
    columns = (left + np.arange(out.shape[2] // 2)).clip(-1, planes.shape[2]) + 1
    window = np.pad(planes, ((0, len(planes) % 2), (1, 1), (1, 1)))[:, rows[:, None], columns]
    out.view(np.complex64)[...] = window[0::2] + 1j * window[1::2]


def interleave(maps: np.ndarray, pairs: int, out: np.ndarray) -> None:
    spectra = maps.view(np.complex64)[..., : RUN * out.shape[1]]
    parts = [np.fft.fft2(part) for picture in np.fft.ifft2(spectra[:pairs]) for part in (picture.real, picture.imag)]
    runs = np.stack([plane.reshape(len(plane), -1, RUN) for plane in (*parts, *spectra[pairs:])], axis=2)
    out[:, :, -runs.shape[2] :] = np.concatenate([runs.real, runs.imag], axis=3)


def multiply(frame: np.ndarray, bases: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    rows, runs, planes, _ = frame.shape
    for basis, scale, result in zip(bases, scales, out):
        values = basis.reshape(-1, RUN, 4).swapaxes(1, 2) if bases.dtype == np.int8 else basis
        values = np.moveaxis(values.reshape(rows // 2, runs, planes, 2, 2 * RUN), 3, 1).reshape(frame.shape)
        seen, own = (each[..., :RUN] + 1j * each[..., RUN:] for each in (frame, values))
        products = (seen * own).sum(axis=2).reshape(rows, -1)
        result.view(np.complex64)[:, : RUN * runs] = scale.repeat(2)[:, None] * products
