"""Chip names, and which chips can run a model."""

import re

# A list of what is not Apple silicon, because new Apple chips keep coming.
OTHER_CHIPS = r"(?i)intel|core(?:\(tm\))? (?:i\d|m\d|2)|xeon|x86|amd|ryzen|powerpc|\bi[3579]\b"


def chip_name(chip: str) -> str:
    """`Apple M2 Pro` and `m2-pro` are both `M2 Pro`."""
    return " ".join(word.capitalize() for word in re.findall(r"[^\W_]+", chip) if word.lower() != "apple")
