"""The running server's parts, and the thread that keeps its scores in step with the workspace."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from tagweave.errors import InputError, ItemError, TagweaveError
from tagweave.execution.pool import WorkerPool
from tagweave.outputs.thumbnails import Thumbnails
from tagweave.review import model_jobs
from tagweave.review.dealing import Dealer
from tagweave.review.http import schemas
from tagweave.review.session import Session
from tagweave.workspace.manifest import Manifest

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 1.0
_log = logging.getLogger(__name__)


class Service:
    """The model runs in other processes, so a refit neither holds the interpreter nor can take the server down."""

    def __init__(self, path: Path) -> None:
        self.session = Session(path)
        self.thumbnails, self.dealer = Thumbnails(), Dealer()
        self._path = self.session.workspace.path
        self._learner, self._advisor = WorkerPool(1, timeout=None), WorkerPool(1, timeout=None)
        self._suggester, self._suggesting = WorkerPool(1, timeout=None), threading.Lock()
        self._suggested: tuple[Session, list[tuple[str, int]]] | None = None
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_current, name="tagweave-refits", daemon=True)
        self._failure: tuple[tuple[str, int], str | None] | None = None  # Which inputs gave no fit, and why.
        self._waiting = False
        self._seconds: float | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._wake.set()
        for pool in self._learner, self._advisor, self._suggester, self.thumbnails.pool:
            pool.close()
        self._thread.join()

    def verdicts_changed(self) -> None:
        self._wake.set()

    def ask_model(self, job: Callable[[Path, Any], Result], argument: Any) -> Result:
        """Run one of the `model_jobs` that read the fit."""
        self.session.require_fit()
        [result] = self._advisor.map(partial(job, self._path), [argument])
        if isinstance(result, ItemError):
            raise result
        return result

    def suggestions(self) -> list[tuple[str, int]]:
        """In a process of their own, so that the first label need not wait for them."""
        with self._suggesting:
            if self._suggested is None or self._suggested[0] is not self.session:
                session, [found] = self.session, self._suggester.map(model_jobs.suggestions, [self._path])
                if isinstance(found, ItemError):
                    raise found
                self._suggested = session, found
            return self._suggested[1]

    def settled_session(self) -> Session:
        """Waits until its scores reflect every verdict that was given before."""
        session = self.session
        session.ledger.catch_up()
        revision = session.ledger.revision
        while (state := self.fit_state()).learning and (self.session.fit_revision or 0) < revision:
            if state.waiting or self._closing.wait(0.05):
                raise InputError(
                    "Another command is writing to the workspace, so the scores are behind. Try again later."
                )
        if state.problem:
            raise InputError(f"The scores are behind, because the last refit failed: {state.problem}")
        return self.session

    def fit_state(self) -> schemas.FitState:
        session, failure = self.session, self._failure
        # The version is read last, so that it is never older than a "not learning" beside it.
        stale = bool(session.labels and session.collection.size) and session.fit_revision != session.ledger.revision
        failed = stale and failure is not None and failure[0] == _inputs(session)
        problem = failure[1] if failure and failed else None
        return schemas.FitState(
            version=session.fit_version,
            learning=stale and not failed,
            waiting=stale and self._waiting,
            seconds=self._seconds,
            problem=problem,
        )

    def _keep_current(self) -> None:
        last_problem = None
        while not self._closing.is_set():
            self._wake.clear()
            inputs = _inputs(self.session)
            try:
                self._catch_up()
                inputs = _inputs(self.session)
                if self.fit_state().learning:
                    self._refit(inputs)
            except CancelledError:
                return
            except Exception as error:  # Verdicts must still be taken, and the next one brings another try.
                self._failure = inputs, str(error) or type(error).__name__
                if self._failure != last_problem and not isinstance(error, TagweaveError | ItemError):
                    _log.exception("The refit failed.")
                last_problem = self._failure
            self._wake.wait(_SECONDS_BETWEEN_LOOKS)

    def _catch_up(self) -> None:
        stored, served = Manifest.read(self._path), self.session.workspace.manifest
        if (stored.catalog, stored.waiting) != (served.catalog, served.waiting):
            self.session = Session(self._path)
        self.session.ledger.catch_up()
        self.session.load_fit()

    def _refit(self, inputs: tuple[str, int]) -> None:
        started = time.monotonic()
        [outcome] = self._learner.map(model_jobs.refit, [self._path])
        self._waiting = outcome == "busy"
        self._seconds = time.monotonic() - started if outcome == "stored" else None
        if isinstance(outcome, ItemError):
            raise outcome
        if outcome == "nothing to learn":
            self._failure = inputs, None
        self.session.load_fit()


def _inputs(session: Session) -> tuple[str, int]:
    return session.collection.catalog.version, session.ledger.revision
