"""What a caller in this process and the flow pass to each other beside Prefect.

Prefect stores a flow's parameters and errors in clear, so DataFrames, the secrets in
URLs and messages that quote cells travel here instead.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from knnflow.config.training import FRAME, Settings
from knnflow.dataset.sources import Given
from knnflow.errors import InputError
from knnflow.store.summary import RunSummary


@dataclass
class Handover:
    """The settings and tables going in, and the summary or the error coming out."""

    settings: Settings | None = None
    frames: Sequence[Given] = ()
    is_awaited: bool = False
    summary: RunSummary | None = None
    error: Exception | None = None

    @contextmanager
    def offered(self) -> Iterator[None]:
        token = _offered.set(self)
        try:
            yield
        finally:
            _offered.reset(token)

    @staticmethod
    def take() -> "Handover":
        """The caller's or, for a run that Prefect started, an empty one."""
        return _offered.get() or Handover()

    def sources(self) -> list[Given]:
        assert self.settings is not None
        if self.settings.sources.count(FRAME) > len(self.frames):
            raise InputError(
                "That run was trained on a DataFrame. Name the source to read instead."
            )
        frames = iter(self.frames)
        return [next(frames) if source == FRAME else source for source in self.settings.sources]


_offered: ContextVar[Handover | None] = ContextVar("handover", default=None)
