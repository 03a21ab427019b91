"""Closed-form parts that read sequence vectors: a compact code for each entity, and ridge regression on such codes."""

from dataclasses import dataclass

import numpy as np

from ppiscale.features.entities import EntityFeatures
from ppiscale.sharing import shareable

MOST_LANDMARKS, ROWS_AT_ONCE = 3000, 2048
PENALTIES = 10.0 ** np.arange(-1.5, 3, 0.5)


@dataclass(frozen=True)
class SequenceCode:
    """Half-whitened principal components, in a block of columns for each kind, so that kinds share no space."""

    centres: np.ndarray  # [kinds, features]
    axes: np.ndarray  # [kinds, features, width]

    @classmethod
    @shareable
    def fit(cls, features: EntityFeatures, width: int) -> SequenceCode:
        from sklearn.utils.extmath import randomized_svd  # slow to import, and scoring does not need it

        kinds, columns = len(features.spaces), features.vectors.shape[1]
        centres, axes = (
            np.zeros((kinds, columns), np.float32),
            np.zeros((kinds, columns, min(width, columns)), np.float32),
        )
        for kind in np.unique(features.kinds):
            vectors = features.vectors[features.kinds == kind]
            centres[kind] = vectors.mean(axis=0, dtype=np.float64)
            _, values, components = randomized_svd(
                vectors - centres[kind], min(width, *vectors.shape), n_iter=4, random_state=0
            )
            kept = values > 1e-3 * values[0]
            spread = values[kept] / np.sqrt(len(vectors))  # what is left of the variance after half-whitening
            axes[kind, :, : len(spread)] = components[kept].T / np.sqrt(spread * spread.sum() / axes.shape[2])
        return cls(centres, axes)

    def __call__(self, features: EntityFeatures) -> np.ndarray:
        """float32 [entities, kinds * width], with a mean square of 1 in an entity's own block."""
        kinds, _, width = self.axes.shape
        codes = np.zeros((len(features), kinds, width), np.float32)
        for kind in range(kinds):
            own = features.kinds == kind
            codes[own, kind] = (features.vectors[own] - self.centres[kind]) @ self.axes[kind]
        return codes.reshape(len(features), -1)


@dataclass(frozen=True)
class KernelRidge:
    """Ridge regression on the similarity of a code to landmark codes (Nystrom), linear in the number of entities."""

    landmarks: np.ndarray  # [landmarks, width]
    weights: np.ndarray  # [landmarks, targets]
    mean: np.ndarray  # [targets]

    @classmethod
    @shareable
    def fit(cls, codes: np.ndarray, targets: np.ndarray, seed: int) -> tuple[KernelRidge, np.ndarray]:
        """The fit, and for each row what it would predict had that row been left out."""
        from scipy import linalg  # NumPy's own would work in float64

        landmarks = codes[np.random.default_rng(seed).permutation(len(codes))[:MOST_LANDMARKS]]
        gram = _similarity(landmarks, landmarks).astype(np.float64) + 1e-3 * np.eye(len(landmarks))
        whiten = linalg.lapack.dtrtri(linalg.cholesky(gram))[0].astype(np.float32)
        mapped = _similarity(codes, landmarks) @ whiten
        variance, axes = linalg.eigh(mapped.T @ mapped, driver="evd")
        mapped, mean = mapped @ axes, targets.mean(axis=0)
        centred = targets - mean
        along, squares = mapped.T @ centred, mapped**2
        shrinkage = (1 / (variance.clip(0) + PENALTIES[:, None])).astype(np.float32)  # [penalties, landmarks]
        missed = np.stack([(centred - mapped @ (along * s[:, None])) / (1 - squares @ s)[:, None] for s in shrinkage])
        best = (missed**2).sum(axis=1).argmin(axis=0)  # each target's penalty, by leave-one-out error
        left_out = targets - np.take_along_axis(missed, best[None, None], axis=0)[0]
        return cls(landmarks, whiten @ (axes @ (along * shrinkage[best].T)), mean), left_out

    @classmethod
    def exact(cls, codes: np.ndarray, targets: np.ndarray, penalty: float) -> tuple[KernelRidge, np.ndarray]:
        """Like `fit`, with every row a landmark and one penalty for all targets. It needs no eigenvectors."""
        from scipy import linalg

        mean = targets.mean(axis=0)
        whiten = linalg.lapack.strtri(factor(_similarity(codes, codes), penalty), lower=True, overwrite_c=True)[0]
        weights = whiten.T @ (whiten @ (targets - mean))
        return cls(codes, weights, mean), targets - weights / np.einsum("ij,ij->j", whiten, whiten)[:, None]

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        blocks = np.array_split(codes, len(codes) // ROWS_AT_ONCE + 1)
        return np.concatenate([_similarity(block, self.landmarks) @ self.weights for block in blocks]) + self.mean


def factor(gram: np.ndarray, penalty: float) -> np.ndarray:
    """The lower Cholesky factor of `gram` with `penalty` on its diagonal, in its place."""
    from scipy import linalg

    gram.flat[:: len(gram) + 1] += penalty
    return np.asarray(linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False))


def _similarity(codes: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """A Gaussian kernel on the angle between codes."""
    left, right = (block / np.linalg.norm(block, axis=1, keepdims=True).clip(1e-12) for block in (codes, landmarks))
    exponent = (2 * left) @ right.T
    exponent -= 2
    return np.asarray(np.exp(exponent, out=exponent))
