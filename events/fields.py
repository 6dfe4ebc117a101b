"""The field types that events and policies share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from learngate.events import limits
from learngate.events.strict_json import parse_json as parse_json

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}"

Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Label = Annotated[str, Field(min_length=1, max_length=limits.ID_CHARACTERS)]
VersionId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Hex16 = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Hex32 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Hex64 = Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]
# Bounded so that a sum of squares cannot overflow.
Number = Annotated[float, Field(ge=-1e100, le=1e100)]


class Record(BaseModel):
    """Frozen data that takes no unknown field, no NaN and no value of a merely similar type."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    def added_settings(self) -> list[str]:
        """The names of its `added` fields that are not at their defaults."""
        fields = type(self).model_fields.items()
        return [name for name, field in fields if field.exclude_if and not field.exclude_if(getattr(self, name))]

    def spelt_out(self) -> dict[str, Any]:
        """Like `model_dump`, but with the `added` fields that are at their defaults too."""
        return {name: _spelt_out(getattr(self, name)) for name in type(self).model_fields}


def _spelt_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelt_out(item) for key, item in value.items()}
    return value.spelt_out() if isinstance(value, Record) else list(value) if isinstance(value, list) else value


def added(default: Any = None) -> Any:
    """A field that format 1 lacks. At its default it is left out, so that a released reader still takes the record.

    Stored records rely on that default, so it can never change.
    """
    return Field(default=default, exclude_if=lambda value: value == default)


def first_problem(error: ValidationError) -> str:
    """Where a model's input is wrong and how, without the value."""
    problem = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "string_pattern_mismatch" and NAME in message:
        message = "a name is 1 to 63 letters, digits, dots, dashes or underscores, and starts with a letter or digit"
    return f"{place}: {message}" if place else message
