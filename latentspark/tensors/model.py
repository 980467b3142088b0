"""A trained model: as it is stored, and as it applies to data that may name things differently."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from latentspark.engine.collection import Collection
from latentspark.engine.matrix import Matrix
from latentspark.engine.workspace import Arrays
from latentspark.errors import InputError
from latentspark.tensors.deep import DeepEncoder, rows_at_once
from latentspark.tensors.encoders import Encoder, GraphEncoder, RowEncoder, kronecker
from latentspark.tensors.head import Layers
from latentspark.tensors.targets import Scale
from latentspark.units import counted, listed

Data = Matrix | Collection
VARIABLE, NODE, ENDS, KIND = "variable", "node", ("src", "dst"), "kind"


@dataclass(frozen=True)
class Model:
    """Factors, and what reads the core that they give.

    Attributes
    ----------
    names
        The labels along `variable`, `node` or `kind`, and along each of the `further` modes.
    arrays
        Each mode's factor, by the mode's name; or DeepTensor's weights. A matrix has a `center`.
    usual, directions : (n_features,), (n_features, rank)
        A graph's coordinates are its core, less the usual one, along the directions.
    layers, scale
        Empty and None if there were no labels.
    """

    method: str
    names: dict[str, list[str]]
    arrays: Arrays
    directed: bool = False
    further: list[str] = field(default_factory=list)
    periods: list[str] = field(default_factory=list)
    layers: Layers = ()
    scale: Scale | None = None
    usual: np.ndarray = field(default_factory=lambda: np.zeros(1))
    directions: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))

    @property
    def modes(self) -> list[str]:
        """The modes that have a factor, in the order of the core's axes."""
        if VARIABLE in self.names:
            return [VARIABLE]
        if self.method == "deeptensor":
            return []
        return [*(ENDS if self.directed else [NODE]), *self.further]

    @property
    def period_starts(self) -> dict[str, list[str]]:
        return {mode: self.names[mode] for mode in self.periods}

    def factor(self, mode: str) -> np.ndarray:
        return self.arrays[f"factor/{mode}"]

    def labels(self, mode: str) -> list[str]:
        return self.names[NODE if mode in ENDS else mode]

    def to_arrays(self) -> Arrays:
        facts = {name: getattr(self, name) for name in ("method", "directed", "further", "periods")}
        arrays = {
            "facts": np.array(json.dumps(facts | {"scale": self.scale and asdict(self.scale)})),
            "usual": self.usual,
            "directions": self.directions,
        }
        arrays |= {f"names/{mode}": np.array(names, object) for mode, names in self.names.items()}
        arrays |= {f"arrays/{name}": array for name, array in self.arrays.items()}
        for place, (weights, bias) in enumerate(self.layers):
            arrays[f"layers/{place}"] = np.vstack([weights, bias])
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Model":
        def under(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

        facts = json.loads(arrays["facts"].item())
        return cls(
            names={mode: names.tolist() for mode, names in under("names/").items()},
            arrays=under("arrays/"),
            layers=[(one[:-1], one[-1:]) for _, one in sorted(under("layers/").items())],
            usual=arrays["usual"],
            directions=arrays["directions"],
            **facts | {"scale": facts["scale"] and Scale(**facts["scale"])},
        )

    def encoder(self, data: Data, notes: list[str]) -> Encoder:
        """Return the encoder for some data. What the model never saw counts for nothing."""
        if isinstance(data, Matrix) != (VARIABLE in self.names):
            forms = ("a matrix", "graphs") if VARIABLE in self.names else ("graphs", "a matrix")
            raise InputError("The model was trained on {}, and this input is {}.".format(*forms))
        if isinstance(data, Matrix):
            return self._row_encoder(data, notes)
        if list(data.modes) != self.further:
            raise InputError(
                f"The model has the further modes {self.further}, and these edges have "
                f"{list(data.modes)}. Give them the same columns, or name those with --mode."
            )
        places = [self._places(mode, labels, notes) for mode, labels in data.modes.items()]
        if self.method != "deeptensor":
            nodes = self._places(NODE, data.nodes.to_pylist(), notes)
            ends = [
                _rows(self.factor(mode), nodes) for mode in (ENDS if self.directed else [NODE] * 2)
            ]
            further = list(map(_rows, map(self.factor, self.further), places))
            return GraphEncoder(ends[0], ends[1], further, self.directed)
        if self.names[KIND] and not data.kinds:
            raise InputError("The model was trained with kinds of node. Give them with --nodes.")
        kinds = np.append(
            self._places(KIND, data.kinds, notes) if self.names[KIND] else [-1] * len(data.kinds),
            -1,
        ).astype(int)
        choices = [
            _rows(np.eye(len(self.names[mode])), at)
            for mode, at in zip(self.further, places, strict=True)
        ]
        layers = kronecker(choices) @ self.arrays["layers"]
        weights = {"kinds": self.arrays["kinds"][kinds], "layers": layers.astype(np.float32)}
        return DeepEncoder(
            self.arrays | weights, rows_at_once(1 + 2 * data.n_stored / len(data.samples))
        )

    def _row_encoder(self, matrix: Matrix, notes: list[str]) -> RowEncoder:
        places = self._places(VARIABLE, matrix.variables, notes)
        loadings, center = self.factor(VARIABLE), self.arrays["center"]
        is_absent = ~np.isin(np.arange(len(center)), places) & loadings.any(axis=1)
        if is_absent.any() and not matrix.is_sparse:
            absent = [self.names[VARIABLE][place] for place in np.flatnonzero(is_absent)]
            raise InputError(f"{matrix.source} lacks variables of the model: {listed(absent)}.")
        offset = center[is_absent] @ loadings[is_absent]  # in a sparse matrix, absent means 0
        return RowEncoder(_rows(loadings, places), _rows(center, places), offset)

    def _places(self, mode: str, names: list[str], notes: list[str]) -> np.ndarray:
        known = {name: place for place, name in enumerate(self.names[mode])}
        unknown = [name for name in names if name not in known]
        if unknown and len(unknown) == len(names):
            raise InputError(
                f"The model knows no {mode} of this input: it has {listed(self.names[mode], 3)}, "
                f"and the input {listed(names, 3)}."
            )
        if unknown:
            notes.append(
                f"New to the model: {counted(len(unknown), f'{mode} value')}, {listed(unknown)}."
            )
        return np.array([known.get(name, -1) for name in names], int)


def _rows(array: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return some rows, with zeros for the place -1."""
    return np.concatenate([array, np.zeros_like(array[:1])])[places]


def names_of(data: Data) -> dict[str, list[str]]:
    """Return the labels of every mode of data whose nodes are shared."""
    if isinstance(data, Matrix):
        return {VARIABLE: data.variables}
    return {NODE: data.nodes.to_pylist(), **data.modes}


def model_of(
    method: str, data: Data, factors: list[np.ndarray], center: np.ndarray | None
) -> Model:
    """Return a model with these factors, in the order of its modes."""
    model = Model(method, names_of(data), {} if center is None else {"center": center})
    if isinstance(data, Collection):
        model = replace(
            model, directed=data.directed, further=list(data.modes), periods=data.periods
        )
    named = {f"factor/{mode}": one for mode, one in zip(model.modes, factors, strict=True)}
    return replace(model, arrays=model.arrays | named)
