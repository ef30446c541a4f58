"""The symmetrised KL divergence between Gaussians, as one inner product.

For p and q in d dimensions, with precision P = Σ⁻¹ and second moment S = Σ + μμᵀ, in nats:

    KL(p‖q) + KL(q‖p) = ½ [⟨Pp, Sq⟩ + ⟨Sp, Pq⟩ + μpᵀPpμp + μqᵀPqμq] - (Ppμp)·μq - μp·(Pqμq) - d

The log-determinants cancel. Each term pairs something of p's with something of q's, so a
Gaussian's vector is [what it brings as P | what it brings as S], and the divergence is p's vector
times q's with its halves swapped. Any smoothing happened when the Gaussians were fitted.
"""

import numpy as np

from tonearm_server.gaussian.gaussians import Array, Gaussians


class KlSpace:
    """Makes the vectors, in coordinates where `typical` Gaussians are near the standard normal.

    The divergence is the same in any coordinates, but in raw ones its terms are so much larger
    than their sum that float32 loses it.
    """

    def __init__(self, typical: Gaussians) -> None:
        self._centre = typical.mean.mean(axis=0)
        self._whitening = np.linalg.inv(np.linalg.cholesky(typical.covariance.mean(axis=0)))
        self._size = len(self._centre)
        self._rows, self._columns = np.triu_indices(self._size)
        self._halved = np.where(self._rows == self._columns, 0.5, 1.0)
        self.width = 2 * (len(self._rows) + self._size + 1)

    def vectors(self, gaussians: Gaussians) -> Array:
        """Return shape (..., width), in float64."""
        mean, covariance = self._whitened(gaussians)
        precision = np.linalg.inv(covariance)
        pull = (precision @ mean[..., None])[..., 0]
        moment = covariance + mean[..., :, None] * mean[..., None, :]
        constant = ((pull * mean).sum(axis=-1, keepdims=True) - self._size) / 2
        as_precision = [precision[..., self._rows, self._columns] * self._halved, -pull, constant]
        as_moment = [moment[..., self._rows, self._columns], mean, np.ones_like(constant)]
        return np.concatenate([*as_precision, *as_moment], axis=-1)

    def flattened(self, gaussians: Gaussians) -> Array:
        """Return (μ, log Σ). For alike Gaussians, its squared distance is near the divergence."""
        mean, covariance = self._whitened(gaussians)
        variances, axes = np.linalg.eigh(covariance)
        logs = np.log(variances.clip(min=1e-12))
        logarithm = (axes * logs[..., None, :]) @ axes.swapaxes(-1, -2)
        upper = logarithm[..., self._rows, self._columns] * np.sqrt(self._halved)
        return np.concatenate([mean, upper], axis=-1)

    def _whitened(self, gaussians: Gaussians) -> tuple[Array, Array]:
        mean = (gaussians.mean - self._centre) @ self._whitening.T
        return mean, self._whitening @ gaussians.covariance @ self._whitening.T


def share_vectors(shares: Array) -> Array:
    """Vectors of the same form for distributions over categories: Σ (p - q)(log p - log q)."""
    logs = np.log(shares)
    own = (shares * logs).sum(axis=-1, keepdims=True)
    return np.concatenate([shares, np.ones_like(own), -logs, own], axis=-1)


def divergences(vectors: Array, others: Array) -> Array:
    """Return KL(p‖q) + KL(q‖p) of shape (n,) for one other vector, or (n, m) for m of them."""
    products: Array = vectors @ _swapped(others).astype(vectors.dtype).T
    return products.clip(min=0)


def paired_divergences(vectors: Array, others: Array) -> Array:
    """As `divergences`, broadcast. Each is summed alone, so is rounded the same in any batch."""
    products: Array = np.maximum(np.vecdot(vectors, _swapped(others)), 0)
    return products


def _swapped(vectors: Array) -> Array:
    half = vectors.shape[-1] // 2
    return np.concatenate([vectors[..., half:], vectors[..., :half]], axis=-1)
