"""A model's file sizes from the Hugging Face Hub, with only small files downloaded."""

from functools import lru_cache
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from ...basics.errors import InputError
from .modules import Sizes, measure
from .weights import BY_HAND, Repository

TIMEOUT_SECONDS = 10
MOST_GRAPH_BYTES = 10_000_000  # a larger ONNX file is mostly weights


@lru_cache(maxsize=64)
def measure_on_hub(name: str, weights: str | None, revision: str | None) -> Sizes:
    try:
        # The listing takes no time limit, so this call is the one that finds a dead network.
        commit = hub.model_info(name, revision=revision, timeout=TIMEOUT_SECONDS).sha
        tree = hub.list_repo_tree(name, recursive=True, revision=commit)
        files = {entry.path: entry.size or 0 for entry in tree if isinstance(entry, hub.RepoFile)}
        return measure(Repository(files, lambda file: _fetch(name, file, commit), MOST_GRAPH_BYTES), weights)
    except InputError:
        raise
    except errors.GatedRepoError:
        problem = "the model is gated; accept its terms on the Hub, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"it has no revision {revision!r}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = "not found on the Hub; check the name, or run `hf auth login` if it is private"
    except errors.HfHubHTTPError as error:
        problem = _refusal(error.response.status_code)
    except Exception as error:  # the Hub client lets its HTTP library's own errors through
        problem = f"cannot reach the Hub ({type(error).__name__}); offline, use a catalogue name or a folder"
    raise InputError(f"{problem}. Or {BY_HAND}")


def _refusal(status: int) -> str:
    if status in (401, 403, 404):
        return f"the Hub refused it (HTTP {status}); it may be missing or private"
    if status == 429:
        return "the Hub is limiting requests (HTTP 429); try again in a few minutes"
    return f"the Hub failed to answer (HTTP {status}); try again later"


def _fetch(name: str, file: str, commit: str | None) -> Path:
    with disable_progress_bars():
        return Path(hub.hf_hub_download(name, file, revision=commit))
