"""RBF support vector machines as plain arrays: scikit-learn fits them, numpy alone runs them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from stillroom.signal.stored import Floats, Stored

_KERNEL_CELLS = 2**20


@dataclass(frozen=True, kw_only=True, eq=False)
class _KernelMachine(Stored):
    mean: Floats
    scale: Floats
    """Features enter the kernel as `(features - mean) / scale`."""
    gamma: Floats
    support_vectors: Floats
    """`(vector, feature)`, already scaled."""
    dual: Floats
    """`(row, vector)`."""
    intercepts: Floats

    @property
    def feature_count(self) -> int:
        return int(self.support_vectors.shape[1])

    def is_sound(self) -> bool:
        return bool(
            all(np.isrealobj(a) and np.isfinite(a).all() for a in vars(self).values())
            and self.support_vectors.ndim == self.dual.ndim == 2
            and self.mean.shape == self.scale.shape == (self.feature_count,)
            and self.dual.shape[1] == len(self.support_vectors)
            and self.gamma.shape == ()
            and self.gamma > 0
            and (self.scale > 0).all()
        )

    def _kernels(self, features: ArrayLike) -> Iterator[Floats]:
        """`(sample, vector)` kernel values, a few samples at a time so that memory stays flat."""
        scaled = (np.asarray(features, np.float64) - self.mean) / self.scale
        step = max(1, _KERNEL_CELLS // max(1, len(self.support_vectors)))
        for first in range(0, max(1, len(scaled)), step):
            squared = cdist(scaled[first : first + step], self.support_vectors, "sqeuclidean")
            yield np.exp(-self.gamma * squared)


@dataclass(frozen=True, kw_only=True, eq=False)
class SvmClassifier(_KernelMachine):
    """One against one, as in LIBSVM. Classes are the numbers 0, 1, 2 and so on.

    >>> svm = SvmClassifier.fit([[0], [1], [5], [6], [10], [11]], [0, 0, 1, 1, 2, 2], c=8, gamma=1)
    >>> svm.predict([[0.5], [10.5]]).tolist()
    [0, 2]
    """

    vector_counts: NDArray[np.int64]
    """Per class; the support vectors are in class order."""

    @classmethod
    def fit(
        cls,
        features: ArrayLike,
        classes: ArrayLike,
        *,
        c: float,
        gamma: float,
        standardise: bool = True,
        balanced: bool = False,
    ) -> Self:
        """`features` is `(sample, feature)`. `balanced` gives every class the same weight."""
        from sklearn.svm import SVC

        scaled, mean, scale = _scaled(features, standardise)
        fitted = SVC(C=c, gamma=gamma, class_weight="balanced" if balanced else None)
        fitted.fit(scaled, classes)
        if not np.array_equal(fitted.classes_, np.arange(len(fitted.classes_))):
            raise ValueError("classes must be 0, 1, 2, ... with none missing")
        # scikit-learn flips LIBSVM's signs for two classes only.
        sign = -1 if len(fitted.classes_) == 2 else 1
        return cls(
            mean=mean,
            scale=scale,
            gamma=np.array(float(gamma)),
            support_vectors=fitted.support_vectors_,
            dual=sign * fitted.dual_coef_,
            intercepts=sign * fitted.intercept_,
            vector_counts=fitted.n_support_.astype(np.int64),
        )

    @property
    def class_count(self) -> int:
        return len(self.vector_counts)

    def pairwise(self, features: ArrayLike) -> Floats:
        """`(sample, pair)` for the pairs (0, 1), (0, 2), ...; positive favours the first."""
        first, second = np.triu_indices(self.class_count, 1)
        ends = np.cumsum(self.vector_counts)
        owners = [slice(end - n, end) for end, n in zip(ends, self.vector_counts, strict=True)]
        parts = []
        for kernel in self._kernels(features):
            sums = np.stack([kernel[:, own] @ self.dual[:, own].T for own in owners], axis=1)
            parts.append(sums[:, first, second - 1] + sums[:, second, first] + self.intercepts)
        return np.concatenate(parts)

    def margin(self, features: ArrayLike) -> Floats:
        """For two classes: `(sample,)`, positive for class 1, and 1 on its margin."""
        return -self.pairwise(features)[:, 0]

    def scores(self, features: ArrayLike) -> Floats:
        """`(sample, class)`: the contests won, plus less than 1/3 of a vote for their margins."""
        pairwise = self.pairwise(features)
        first, second = np.eye(self.class_count)[np.array(np.triu_indices(self.class_count, 1))]
        margins = pairwise @ (first - second)
        votes = (pairwise > 0) @ first + (pairwise <= 0) @ second
        scores: Floats = votes + margins / (3 * (np.abs(margins) + 1))
        return scores

    def predict(self, features: ArrayLike) -> NDArray[np.intp]:
        classes: NDArray[np.intp] = self.scores(features).argmax(axis=1)
        return classes

    def is_sound(self) -> bool:
        return bool(
            super().is_sound()
            and self.vector_counts.dtype.kind == "i"
            and self.vector_counts.shape == (len(self.dual) + 1,)
            and self.class_count >= 2
            and (self.vector_counts >= 0).all()
            and self.vector_counts.sum() == len(self.support_vectors)
            and self.intercepts.shape == (self.class_count * (self.class_count - 1) // 2,)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class SvmRegressor(_KernelMachine):
    """Epsilon support vector regression, one machine per target over shared vectors."""

    @classmethod
    def fit(
        cls,
        features: ArrayLike,
        targets: ArrayLike,
        *,
        c: float,
        gamma: float,
        epsilon: float = 0.1,
        standardise: bool = True,
    ) -> Self:
        """`features` is `(sample, feature)` and `targets` is `(sample, target)`."""
        from sklearn.svm import SVR

        scaled, mean, scale = _scaled(features, standardise)
        machines = [
            SVR(C=c, gamma=gamma, epsilon=epsilon).fit(scaled, target)
            for target in np.asarray(targets).T
        ]
        dual = np.zeros((len(machines), len(scaled)))
        for row, machine in zip(dual, machines, strict=True):
            row[machine.support_] = machine.dual_coef_[0]
        used = dual.any(axis=0)
        return cls(
            mean=mean,
            scale=scale,
            gamma=np.array(float(gamma)),
            support_vectors=scaled[used],
            dual=dual[:, used],
            intercepts=np.concatenate([machine.intercept_ for machine in machines]),
        )

    def predict(self, features: ArrayLike) -> Floats:
        """`(sample, target)`."""
        parts = [kernel @ self.dual.T + self.intercepts for kernel in self._kernels(features)]
        return np.concatenate(parts)

    def is_sound(self) -> bool:
        return super().is_sound() and self.intercepts.shape == (len(self.dual),)


def _scaled(features: ArrayLike, standardise: bool) -> tuple[Floats, Floats, Floats]:
    values = np.asarray(features, np.float64)
    mean, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    if standardise:
        mean, deviation = values.mean(axis=0), values.std(axis=0)
        scale = np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)
    return (values - mean) / scale, mean, scale
