import numpy as np


def load(plane: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    rows, columns = top + np.arange(len(out)), left + np.arange(out.shape[1] // 2)
    padded = np.pad(plane, 1)
    out.view(np.complex64)[...] = padded[np.ix_(rows.clip(-1, len(plane)) + 1, columns.clip(-1, plane.shape[1]) + 1)]


def interleave(spectrum: np.ndarray, plane: int, out: np.ndarray) -> None:
    runs = spectrum.view(np.complex64)[:, : 16 * out.shape[1]].reshape(len(out), -1, 16)
    out[:, :, plane] = np.concatenate([runs.real, runs.imag], axis=2)


def multiply(frame: np.ndarray, basis: np.ndarray, scale: float, out: np.ndarray) -> None:
    first, second = (runs[..., :16] + 1j * runs[..., 16:].astype(float) for runs in (frame, basis.reshape(frame.shape)))
    out.view(np.complex64)[:, : 16 * frame.shape[1]] = scale * (first * second).sum(axis=2).reshape(len(out), -1)


multiply_compact = multiply
