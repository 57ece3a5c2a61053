"""Progress and warnings: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from typing import Self

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Shows the count, the rate and the time left. Work that ends within a second shows nothing."""

    def __init__(self, label: str, total: int, unit: str = "faces") -> None:
        from tqdm import tqdm

        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._printed = time.monotonic()
        self._bar = tqdm(desc=label, total=total, unit=f" {unit}", delay=1) if sys.stderr.isatty() else None

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._print()

    def _print(self) -> None:
        from tqdm import tqdm

        self._printed = time.monotonic()
        rate = self._done / (self._printed - self._started)
        left = tqdm.format_interval((self._total - self._done) / rate) if rate else "?"
        line = f"{self._label}: {self._done:,} of {self._total:,} {self._unit}, {rate:,.1f}/s, {left} left"
        print(line, file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif time.monotonic() - self._started > 1:
            self._print()


def warn(text: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"Warning: {text}", file=sys.stderr)
