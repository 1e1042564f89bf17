"""`Settings`: the base of every method's typed settings.

It stands apart because pydantic is slow to import, and an untrained detector does without it.
"""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from stillroom.errors import SettingError


class Settings(BaseModel):
    """No settings. A subclass adds one field for each."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, method: str, given: Mapping[str, Any]) -> Self:
        if not isinstance(given, Mapping):
            raise SettingError(f"{method}: settings are a dictionary by name, not {given!r:.40}")
        if unknown := [name for name in given if name not in cls.model_fields]:
            known = ", ".join(cls.model_fields) or "none"
            raise SettingError(f"{method} has no setting {unknown[0]!r}; it has {known}")
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(f"{name}={fault['input']}: " for name in fault["loc"][:1])
            message = fault["msg"].removeprefix("Value error, ")
            raise SettingError(f"{method}: {where}{message}") from error
