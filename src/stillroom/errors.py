"""The errors that Stillroom raises on purpose. Each message is one line that a user can act on."""


class StillroomError(Exception):
    """The root of every error that a user can cause; the command line prints it and exits 2."""


class CaptureError(StillroomError):
    """A capture is missing, foreign, past a limit, or unusable for the job."""


class LabelError(StillroomError):
    """A label file is unreadable or ambiguous, or holds too little to work with."""


class ModelError(StillroomError):
    """A model is damaged, too new, or does not apply to a capture."""


class SettingError(StillroomError):
    """An option or a config value is wrong."""


class SourceError(StillroomError):
    """A live source cannot be opened."""


class StoreError(StillroomError):
    """A database or an output file cannot be opened or written."""
