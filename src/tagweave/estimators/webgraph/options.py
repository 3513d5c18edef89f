"""What the user fixes for a fit, and what tuning chooses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagweave.errors import InputError


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    """See `WebGraphClassifier`, whose parameters these are. One left at None is tuned."""

    lambda1: float | None = None
    lambda2: float | None = None
    gamma: float | None = None
    degree_power: float | None = None
    alpha: float = 0.55
    gamma2_ratio: float = 0.25
    fit_intercept: bool = True
    cv: int = 5
    tol: float = 1e-4
    max_iter: int = 100

    def __post_init__(self) -> None:
        for name in "lambda1", "lambda2", "tol", "max_iter", "alpha":
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise InputError(f"{name} must be a finite number above 0, not {value}.")
        for name in "gamma", "degree_power", "gamma2_ratio":
            if (value := getattr(self, name)) is not None and not 0 <= value < np.inf:
                raise InputError(f"{name} must be a finite number, 0 or more, not {value}.")
        if self.alpha > 1:
            raise InputError(f"alpha must be at most 1, not {self.alpha}.")
        if self.cv < 2:
            raise InputError(f"cv must be at least 2, not {self.cv}.")

    @property
    def tunes(self) -> bool:
        return None in (self.lambda1, self.lambda2, self.gamma) or (self.degree_power is None and self.gamma != 0)


class GraphSetting(NamedTuple):
    """The parameters in units that carry from one data set to the next.

    The loss is a sum, the centred rows of `X` have a mean squared length of 1, and the edge weights sum to half the
    number of images.
    """

    lambda1: float
    lambda2: float
    gamma: float
    degree_power: float
    blend: float  # 0 keeps the prior, 1 is `Prior.usual_blend`, and 2 leaves only the mean around each image.
