"""The options of jobs that can follow edges by their type."""

from dataclasses import dataclass

from latentspark.options import EdgeOptions, option, several, text


@dataclass(frozen=True, kw_only=True)
class TypedEdgeOptions(EdgeOptions):
    """Types of edge"""

    type: str | None = option(None, text, "COLUMN", "Type of the edge.")
    metapath: tuple[str, ...] | None = option(
        None,
        several,
        "TYPE[,TYPE]",
        "Follow edges of these types out and back; ~TYPE goes from dst to src. May be repeated.",
    )
