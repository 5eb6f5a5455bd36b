"""The parts of a spec that describe one table: how its files are read, and how a side table is joined."""

import codecs
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from frozen.contracts import Kind

INHERITED = {"quote", "list_separator", "encoding", "decimal", "time_format"}
"""How the log is read holds for its side tables too, unless they say otherwise."""

Declared = Annotated[dict[str, Kind], BeforeValidator(lambda value: value or {})]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Reading(Strict):
    """How a table's files are read. What is left out is taken from the file, where it has one reading."""

    header: list[str] | None = Field(default=None, min_length=1)
    separator: str | None = None
    quote: str | None = None
    """Empty for a file that quotes nothing."""
    list_separator: str | None = Field(default=None, min_length=1)
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    time_format: str | None = None

    @field_validator("separator")
    @classmethod
    def _short_separator(cls, separator: str | None) -> str | None:
        if separator in ("tab", "\\t"):
            return "\t"
        if separator is not None and not (1 <= len(separator.encode()) <= 4 and "\n" not in separator):
            raise ValueError('must be one to four bytes, such as ";", "\\t" or "::"')
        return separator

    @field_validator("quote", mode="before")
    @classmethod
    def _one_quote(cls, quote: Any) -> Any:
        if quote is False or quote in ("none", "None"):
            return ""
        if quote is not None and len(str(quote)) > 1:
            raise ValueError("must be one character, or `none`")
        return quote

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"Python knows no text encoding named {encoding!r}") from None


class SideTable(Reading):
    file: Path
    key: str | None = None
    """The id column, where it is not named as in the log."""
    columns: Declared
    as_of: date | None = None
    valid_from: str | None = None
    """A time column. With it, a key may have several rows, each valid until the next."""
    date_is: Literal["start", "end"] = "end"
    """Whether a row whose `valid_from` is a bare date holds from that day's start, or from its end."""


class KeyedTable(SideTable):
    key: str
    """A declared category, or the user or the item. The file has a column of that name."""
