"""What macOS leaves for a model, and which chips can run one."""

import re
from typing import Any

import numpy as np

GIB = 2**30
DEFAULT_RESERVE_BYTES = 4 * GIB
# A list of what is not Apple silicon, because new Apple chips keep coming.
OTHER_CHIPS = r"(?i)intel|core(?:\(tm\))? (?:i\d|m\d|2)|xeon|x86|amd|ryzen|powerpc|\bi[3579]\b"


def default_gpu_limit_bytes(installed_bytes: Any) -> Any:
    """What macOS 15 lets the GPU wire: 2/3 of memory up to 32 GiB, 3/4 above. Later releases allow more."""
    return np.floor(np.where(installed_bytes <= 32 * GIB, installed_bytes * 2 / 3, installed_bytes * 3 / 4))


def chip_name(chip: str) -> str:
    """`Apple M2 Pro` and `m2-pro` are both `M2 Pro`."""
    return " ".join(word.capitalize() for word in re.findall(r"[^\W_]+", chip) if word.lower() != "apple")
