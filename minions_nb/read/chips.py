"""Chip names, and what tells a Mac with Apple silicon from any other host."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

# Lists of what is not such a Mac, because new Apple chips and models keep coming.
OTHER_CHIPS = (
    r"intel|core(?:\(tm\))? (?:i\d|m\d|2|ultra)|xeon|x86|x64|i[36]86|amd|ryzen|epyc|powerpc|\bi[3579]\b"
    r"|celeron|pentium|snapdragon|qualcomm|neoverse|graviton|cortex|ampere"
)
OTHER_DEVICES = (
    r"ipad|iphone|apple ?tv|vision pro|\b(?:dell|lenovo|hp|hewlett|microsoft|asus|acer|samsung)\b|thinkpad"
    r"|latitude|optiplex|elitebook|surface|chromebook|windows|linux|vmware|^pc$"
)
# Apple silicon came in late 2020, with MacBookPro17, MacBookAir10, Macmini9 and iMac21.
INTEL_MODELS = (
    rf"{OTHER_CHIPS}|mac.*\b20[01]\d\b"
    r"|mac.*(?:retina|thunderbolt 3).*\b2020\b"
    r"|\b(?:macbookpro(?:\d|1[0-6])|macbookair\d|macmini[1-8]|imac(?:1?\d|20)|imacpro\d|macpro\d|macbook\d+),"
)
# Apple silicon needs macOS 11, which some tools report as 10.16.
INTEL_SYSTEMS = r"^[a-z ]*10\.(?:[5-9]|1[0-5])(?!\d)|catalina|mojave|sierra"
OTHER_SYSTEMS = (
    r"windows|\bwin ?(?:\d|$)|^10\.0\.\d{5}|linux|ubuntu|debian|rhel|red hat|centos|fedora|suse|amzn|rocky"
    r"|manjaro|nixos|bsd|chrome|android|\b(?:arch|pop|kali|sles|ios|ipados|tvos|visionos|ipad|iphone)\b"
)


def chip_name(chip: str) -> str:
    """`Apple M2 Pro` and `m2-pro` are both `M2 Pro`."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", chip))
    return " ".join(word.capitalize() for word in words if word.lower() != "apple")


def misspelt(chip: str, in_fleet: Collection[str]) -> str | None:
    """What to say of a name that is no real chip's, nor one that the fleet uses."""
    name = chip_name(chip)
    is_real = re.fullmatch(r"(M[1-9]|A\d\d)( Pro| Max| Ultra)?|Other", name)
    if is_real or name in in_fleet or re.search(OTHER_CHIPS, chip.lower()):
        return None
    real = [f"M{number}{tier}" for number in range(1, 10) for tier in ("", " Pro", " Max", " Ultra")]
    nearest = get_close_matches(name, [*in_fleet, *real, "Other"], n=1, cutoff=0.5)
    return f"{chip!r} is not a chip, so no Mac gets its rate" + (
        f"; did you mean {nearest[0]!r}?" if nearest else ""
    )
