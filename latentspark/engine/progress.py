"""A run's steps: shown as they go, and timed for run.json."""

import time
from typing import Self

from rich.console import Console
from rich.status import Status


class Steps:
    """Call it with a step's name as that step begins; leaving the `with` block ends the last."""

    def __init__(self, *, quiet: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self._spinner = Status("", console=self._console)
        self._current: tuple[str, float] | None = None

    def __call__(self, name: str, *, spinner: bool = True) -> None:
        self._finish()
        self._current = name, time.perf_counter()
        if spinner and self._console.is_terminal:
            self._spinner.update(name)
            self._spinner.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._spinner.stop()
        if error_type is None:
            self._finish()

    def _finish(self) -> None:
        if self._current:
            name, began = self._current
            self.seconds[name] = round(time.perf_counter() - began, 2)
            self._console.print(f"{self.seconds[name]:7.1f} s  {name}", style="dim")
            self._current = None
