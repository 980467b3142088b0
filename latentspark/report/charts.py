"""The geometry of scatter plots and curves. `charts.html` turns it into SVG."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from latentspark.report.figures import time_color
from latentspark.units import natural_order

INK, GRAY = "#27345c", "#b9bfce"
POSITIVE, NEGATIVE = "#c8481c", "#1f6fb5"
# The first six are Okabe and Ito's, which readers with any kind of color blindness tell apart.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"]
PALETTE += ["#6955be", "#8c6d31", "#9bb820", "#27345c"]
MOST_DOTS = 4000
_SHADES = 16
_LEFT, _BOTTOM, _EDGE = 46, 34, 10


@dataclass(frozen=True)
class Mark:
    """An SVG path: stroked if it has a width, or else filled."""

    path: str
    color: str
    width: float = 0.0
    opacity: float = 1.0


@dataclass
class Chart:
    """Marks in the order of their drawing, placed by the values of two axes.

    With no titles for the axes there are no ticks either, as suits a map.
    """

    x_limits: tuple[float, float]
    y_limits: tuple[float, float]
    x_title: str = ""
    y_title: str = ""
    width: int = 420
    height: int = 340
    marks: list[Mark] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def around(
        cls, x: np.ndarray, y: np.ndarray, *titles: str, width: int = 420, height: int = 340
    ) -> "Chart":
        """Return an empty chart that has room for some points."""
        x_title, y_title = titles or ("", "")
        return cls(_limits(x), _limits(y), x_title, y_title, width, height)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The left, right, bottom and top of the area that is drawn on."""
        left, bottom = (_LEFT, _BOTTOM) if self.x_title or self.y_title else (_EDGE, _EDGE)
        return left, self.width - _EDGE, self.height - bottom, _EDGE

    def ticks(self, axis: int) -> list[tuple[float, str]]:
        """Return the places and texts of some round values on axis 0 (x) or 1 (y)."""
        low, high = limits = (self.x_limits, self.y_limits)[axis]
        steps = 10.0 ** np.floor(np.log10((high - low) / 5)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax((high - low) / steps <= 6)]
        values = np.arange(np.ceil(low / step), high / step) * step + 0.0
        places = np.interp(values, limits, self.box[2 * axis : 2 * axis + 2]).round(1)
        return [(place, f"{value:.4g}") for place, value in zip(places, values, strict=True)]

    def dots(self, x: np.ndarray, y: np.ndarray, color: str = INK, size: float = 4.0) -> None:
        self.marks.append(Mark("".join(f"M{at}h0" for at in self._at(x, y)), color, size, 0.75))

    def dots_by_class(self, x: np.ndarray, y: np.ndarray, labels: Sequence[str | None]) -> None:
        """Color points by the commonest labels, and the others gray."""
        colors = class_colors(labels)
        shades = np.array([colors.get(label or "", GRAY) for label in labels])
        self._shaded_dots(x, y, shades, [GRAY, *colors.values()])
        self.legend += [*colors.items(), *[("other or none", GRAY)] * (GRAY in shades)]

    def dots_by_value(self, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> None:
        """Color points from teal at the least value to orange at the greatest."""
        limits = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (0, 1)
        self._shaded_dots(x, y, value_colors(values, limits), [GRAY, *_scale()])
        self.legend += [(f"{limits[end]:.3g}", time_color(end)) for end in (0, 1)]

    def line(self, x: np.ndarray, y: np.ndarray, color: str = INK, name: str = "") -> None:
        self.marks.append(Mark("M" + "L".join(self._at(x, y)), color, 2.0))
        self.legend += [(name, color)] * bool(name)

    def segments(self, starts: np.ndarray, ends: np.ndarray, color: str = INK) -> None:
        """Join (n, 2) points to as many others."""
        pairs = zip(self._at(*starts.T), self._at(*ends.T), strict=True)
        self.marks.append(Mark("".join(f"M{start}L{end}" for start, end in pairs), color, 1.8))

    def label(self, x: float, y: float, text: str) -> None:
        across, down = map(float, self._at(np.array([x]), np.array([y]))[0].split())
        self.labels.append((across, down, text))

    def surface(self, colors: np.ndarray) -> None:
        """Tint the whole area with a grid of (n_y, n_x) colors, whose first row is the lowest."""
        left, right, bottom, top = self.box
        across = np.linspace(left, right, colors.shape[1] + 1).round(1)
        up = np.linspace(bottom, top, colors.shape[0] + 1).round(1)
        for color in np.unique(colors):
            edges = np.argwhere(np.diff(colors == color, prepend=False, append=False))
            runs = (
                f"M{across[start]} {up[row]}H{across[stop]}V{up[row + 1]}H{across[start]}z"
                for (row, start), (_, stop) in zip(edges[::2], edges[1::2], strict=True)
            )
            self.marks.append(Mark("".join(runs), str(color), opacity=0.18))

    def _shaded_dots(
        self, x: np.ndarray, y: np.ndarray, shades: np.ndarray, order: list[str]
    ) -> None:
        is_shown = np.arange(len(x)) % -(-len(x) // MOST_DOTS) == 0
        size = float(np.clip(140 / np.sqrt(is_shown.sum()), 2.6, 6.5).round(1))
        for color in dict.fromkeys(order):
            if (chosen := is_shown & (shades == color)).any():
                self.dots(x[chosen], y[chosen], color, size)

    def _at(self, x: np.ndarray, y: np.ndarray) -> list[str]:
        is_known = np.isfinite(x) & np.isfinite(y)
        across = np.interp(x[is_known], self.x_limits, self.box[:2])
        down = np.interp(y[is_known], self.y_limits, self.box[2:])
        return [f"{a:.1f} {b:.1f}" for a, b in zip(across, down, strict=True)]


def class_colors(labels: Sequence[str | None]) -> dict[str, str]:
    """Give a color to each of the commonest labels, in their own order."""
    counts = Counter(sorted(label for label in labels if label))
    names = sorted((name for name, _ in counts.most_common(len(PALETTE))), key=natural_order)
    return dict(zip(names, PALETTE, strict=False))


def value_colors(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return the color of each value on the scale between two limits; gray for NaN."""
    shares = np.interp(values, limits, (0, _SHADES - 1))
    return np.array([*_scale(), GRAY])[np.nan_to_num(shares, nan=_SHADES).round().astype(int)]


def _scale() -> list[str]:
    return [time_color(share) for share in np.linspace(0, 1, _SHADES)]


def _limits(values: np.ndarray) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = 0.04 * (high - low) if high - low > 1e-9 * abs(high) else max(abs(high), 1) / 2
    return low - margin, high + margin
