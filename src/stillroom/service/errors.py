"""Why the service refuses a request."""

from stillroom.errors import StillroomError


class NotFoundError(StillroomError):
    """There is no such sensor, incident or clip."""


class ConfigFileError(StillroomError):
    """The config file cannot take a change now: it is read-only, broken or being edited."""


class WrongPinError(StillroomError):
    """The command needs the PIN, and it is missing or wrong."""

    def __init__(self, message: str, tries_left: int | None = None, retry_after_s: int = 0) -> None:
        super().__init__(message)
        self.tries_left, self.retry_after_s = tries_left, retry_after_s


class TooLateError(StillroomError):
    """The request's deadline has passed."""


class NotInChargeError(StillroomError):
    """Another alarm panel does the arming."""


class LockedOutError(StillroomError):
    """After too many wrong guesses, no PIN is looked at for a while."""

    def __init__(self, retry_after_s: int) -> None:
        super().__init__(f"too many wrong PINs; try again in {retry_after_s} s")
        self.retry_after_s = retry_after_s
