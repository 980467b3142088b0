"""A trained classifier, and its form as named arrays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from latentspark.features.encoding import Encoder


@dataclass(frozen=True)
class Model:
    """All that it takes to classify another graph's nodes.

    Attributes
    ----------
    seed
        That of the sampled neighbors, and of the FastRP vectors if the model has no features.
    """

    method: str
    classes: list[str]
    metapaths: list[str]
    directed: bool
    has_features: bool
    seed: int
    encoder: Encoder
    weights: dict[str, np.ndarray]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "names": np.array([self.method, str(self.seed)], object),
            "classes": np.array(self.classes, object),
            "metapaths": np.array(self.metapaths, object),
            "switches": np.array([self.directed, self.has_features], np.int64),
            **self.encoder.to_arrays(),
            **{f"weights.{name}": array for name, array in self.weights.items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Model":
        (method, seed), (directed, has_features) = arrays["names"], map(bool, arrays["switches"])
        weights = {
            name.removeprefix("weights."): array
            for name, array in arrays.items()
            if name.startswith("weights.")
        }
        names = arrays["classes"].tolist(), arrays["metapaths"].tolist()
        encoder = Encoder.from_arrays(arrays)
        return cls(method, *names, directed, has_features, int(seed), encoder, weights)
