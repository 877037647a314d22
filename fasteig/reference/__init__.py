"""Plain NumPy twins of the kernels: the same names and results, written for clarity and sharing no arithmetic."""
