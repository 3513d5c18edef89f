"""Models from the Hugging Face hub. One that is in the cache costs no connection."""

from contextlib import suppress
from pathlib import Path

from tagweave.errors import InputError, TagweaveError
from tagweave.features.encoder.checkpoint import FILE_PATTERNS, TOKENIZER, WEIGHTS, WEIGHTS_INDEX, Checkpoint
from tagweave.progress import say

_SECONDS_TO_ANSWER = 10


def hub_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """The model's files, downloaded if need be. The folder is named after the revision."""
    return _cached(name, revision) or _download(name, revision)


def _cached(name: str, revision: str | None) -> Checkpoint | None:
    # The cache's layout is documented, and the library's own look-up would import its HTTP client.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    main = repository / "refs" / "main"
    if not revision and not main.is_file():
        return None
    checkpoint = Checkpoint(repository / "snapshots" / (revision or main.read_text().strip()))
    if checkpoint.missing_files():
        return None
    # Another program may have fetched the vision tower alone.
    is_known_to_lack_it = (repository / ".no_exist" / checkpoint.folder.name / TOKENIZER).exists()
    return checkpoint if checkpoint.has_tokenizer or is_known_to_lack_it or not checkpoint.is_siglip else None


def _download(name: str, revision: str | None) -> Checkpoint:
    from huggingface_hub import hf_hub_download, model_info, snapshot_download
    from huggingface_hub.errors import EntryNotFoundError, GatedRepoError, HFValidationError, RepositoryNotFoundError

    try:
        # One short question first: the download itself would retry for minutes on a dead network.
        info = model_info(name, revision=revision, timeout=_SECONDS_TO_ANSWER)
        if info.siblings and not {WEIGHTS, WEIGHTS_INDEX} & {file.rfilename for file in info.siblings}:
            raise InputError(f"The encoder {name} has no {WEIGHTS}, and other formats are not safe to load.")
        say(f"Downloading the encoder {name}. This happens once.")
        checkpoint = Checkpoint(Path(snapshot_download(name, revision=revision, allow_patterns=FILE_PATTERNS)))
        if not checkpoint.has_tokenizer and not checkpoint.missing_files() and checkpoint.is_siglip:
            with suppress(EntryNotFoundError):  # The cache notes that there is none.
                hf_hub_download(name, TOKENIZER, revision=checkpoint.folder.name)
        return checkpoint
    except InputError:
        raise
    except GatedRepoError:
        raise InputError(f"The encoder {name} is gated: accept its terms on the hub and set HF_TOKEN.") from None
    except (RepositoryNotFoundError, HFValidationError):
        raise InputError(f"The encoder {name} is neither a folder nor a model on the Hugging Face hub.") from None
    except Exception as error:  # The hub's client, its HTTP library and the disk share no base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise TagweaveError(
            f"Cannot download the encoder {name} ({cause}). Check the connection to the Hugging Face hub, "
            "or copy the model to this machine and give its folder to --encoder."
        ) from error
