"""A model's file sizes from the Hugging Face Hub, with no weights downloaded."""

from functools import lru_cache
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from ..basics.errors import InputError
from .weights import Sizes, measure

TIMEOUT_SECONDS = 10


@lru_cache(maxsize=64)
def measure_on_hub(name: str, weights: str | None, revision: str | None) -> Sizes:
    try:
        # The listing takes no time limit, so this call is the one that finds a dead network.
        commit = hub.model_info(name, revision=revision, timeout=TIMEOUT_SECONDS).sha
        tree = hub.list_repo_tree(name, recursive=True, revision=commit)
        files = {entry.path: entry.size for entry in tree if isinstance(entry, hub.RepoFile)}
        return measure(files, lambda file: _fetch(name, file, commit), weights)
    except InputError:
        raise
    except errors.GatedRepoError:
        problem = "the model is gated; accept its terms on the Hub, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"it has no revision {revision!r}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = "not found on the Hub; check the name, or run `hf auth login` if it is private"
    except errors.HfHubHTTPError as error:
        problem = f"the Hub refused it (HTTP {error.response.status_code}); it may be missing or private"
    except Exception as error:  # the Hub client lets its HTTP library's own errors through
        problem = f"cannot reach the Hub ({type(error).__name__}); offline, use a catalogue name or a folder"
    raise InputError(f"{problem}. Or give model_download_bytes and model_resident_bytes yourself")


def _fetch(name: str, file: str, commit: str | None) -> Path:
    with disable_progress_bars():
        return Path(hub.hf_hub_download(name, file, revision=commit))
