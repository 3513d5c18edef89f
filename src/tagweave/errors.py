"""Errors whose message is meant for the user, and is shown without a traceback."""


class TagweaveError(Exception):
    """The job could not be done. The command exits with status 1."""


class InputError(TagweaveError, ValueError):
    """Wrong usage or input. The message names the file and the cause; the command exits with status 2."""


class OverloadedError(TagweaveError):
    """A server has too much work waiting. The same request may succeed later."""


class ItemError(Exception):
    """One record, page or image cannot be used. It is counted under `reason`, and the job goes on."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason
