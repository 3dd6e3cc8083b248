"""Tells the faults that may pass from those that end a command, and words the latter."""

import time

from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

from ..errors import DistindexError
from .connect import is_private

ATTEMPTS = 4
RETRY_PAUSE_SECONDS = 0.5
LOST = (RayActorError, OutOfMemoryError, ObjectLostError)
FAULTS = (RayTaskError, *LOST)
ADVICE = "Finished work is kept, so put that right and run the command again."


class CrashError(DistindexError):
    """The call at `position` killed or hung its actor, though it ran alone."""

    def __init__(self, role: str, position: int = 0, hung: bool = False) -> None:
        symptom = "keeps hanging" if hung else "keeps dying, perhaps for lack of memory"
        super().__init__(f"The {role} actor failed: its process {symptom}. {ADVICE}")
        self.position, self.hung = position, hung


def raise_unless_passing(error: Exception, failures: int, role: str) -> None:
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, DistindexError):
        raise DistindexError(str(cause)) from None
    if not isinstance(cause, (OSError, MemoryError, *LOST)):
        raise error
    if failures < ATTEMPTS:
        time.sleep(RETRY_PAUSE_SECONDS * failures * isinstance(cause, OSError))
    elif isinstance(cause, FileNotFoundError) and not is_private():
        raise DistindexError(
            f"A worker cannot see a file ({cause}). Use S3, or a folder that every node mounts "
            f"under that path. {ADVICE}"
        ) from error
    elif isinstance(cause, OSError):
        raise DistindexError(f"The {role} actor failed: {cause}. {ADVICE}") from error
    else:
        raise CrashError(role) from error
