"""When `torch.compile` repays its time, and where its result is kept."""

import contextlib
import os
import tempfile
from pathlib import Path

from setfr.encoders.sources import cache_folder

COLD_SECONDS = 40  # Measured for ResNet-100 on an H200.
# Estimates: torch traces a model again even when its kernels are kept, and compiling saves about this much of a run.
WARM_SECONDS, SAVED_SHARE = 15, 1 / 3
_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


def repays(eager_seconds: float, kept: bool) -> bool:
    """Whether to compile for work that would take this long without."""
    return eager_seconds * SAVED_SHARE > (WARM_SECONDS if kept else COLD_SECONDS)


def kernel_folder() -> Path:
    """Have torch keep its kernels in our cache, unless the user named a folder.

    Importing torch's compiler sets the variable to a temporary folder, which a container or a job does not keep.
    """
    named = os.environ.get(_VARIABLE)
    if not named or Path(named).match(f"{tempfile.gettempdir()}/torchinductor_*"):
        with contextlib.suppress(OSError):
            (folder := cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
            os.environ[_VARIABLE] = str(folder)
    return Path(os.environ.get(_VARIABLE, cache_folder()))
