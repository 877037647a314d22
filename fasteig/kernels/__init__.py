"""The compiled kernels: Cython modules built from ext/, and Numba modules."""
