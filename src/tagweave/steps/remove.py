"""`tagweave remove`: take sources out of the workspace."""

from collections.abc import Mapping, Sequence

from tagweave import logins
from tagweave.errors import InputError
from tagweave.ingest.updating import is_gone, kept_encoder, update
from tagweave.progress import say
from tagweave.sources.discovery import source_identity
from tagweave.steps.status import describe_counts
from tagweave.workspace.format_1.upgrading import upgrade
from tagweave.workspace.manifest import Source
from tagweave.workspace.store import Workspace


def remove_sources(workspace: Workspace, arguments: Sequence[str]) -> None:
    """Vectors and verdicts stay, so adding the source again costs only a scan."""
    with workspace.writing():
        upgrade(workspace)
        sources = dict(workspace.manifest.sources)
        for argument in dict.fromkeys(arguments):
            del sources[_source_meant(argument, sources)]
        update(workspace, sources, {}, kept_encoder(workspace))
    say(describe_counts(workspace.manifest.summary))


def _source_meant(argument: str, sources: Mapping[str, Source]) -> str:
    """Of two sources that go by one name, the one that is gone."""
    identity, name = source_identity(argument), logins.shown(argument)
    named = [key for key, source in sources.items() if name in (source.argument, source.name)]
    for choice in [key for key in named if is_gone(key)], [identity] if identity in sources else [], named:
        if len(choice) == 1:
            return choice[0]
    known = ", ".join(source.name for source in sources.values()) or "none"
    raise InputError(f"{name} is not a source of this workspace. Its sources: {known}.")
