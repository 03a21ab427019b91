"""Rows by group."""

import numpy as np


def grouped(group: np.ndarray, groups: int) -> list[np.ndarray]:
    """Each group's positions in `group` (int [rows]), in order. At most 65,536 groups, which NumPy sorts by radix."""
    order = np.argsort(group.astype(np.uint8 if groups <= 256 else np.uint16), kind="stable")
    return np.split(order, np.bincount(group, minlength=groups).cumsum()[:-1])
