"""How results show themselves in a notebook. Every text is escaped."""

from __future__ import annotations

from html import escape
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Record(SimpleNamespace):
    """A command's JSON, with its keys as attributes. `record["key"]` and `vars(record)` work too."""

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def _repr_html_(self) -> str:
        import pandas as pd

        parts = []
        for key, value in vars(self).items():
            rows = list(value.values()) if isinstance(value, dict) else value
            if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows):
                parts.append(
                    table(key, pd.DataFrame(rows, index=list(value) if isinstance(value, dict) else None))
                )
            elif value not in (None, "", [], {}):
                parts.append(f"<div><b>{escape(key)}:</b> {escape(str(value))}</div>")
        return as_text(parts)


def paragraph(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def table(title: str, frame: pd.DataFrame) -> str:
    return (
        "" if frame.empty else paragraph(title, "h4") + frame.to_html(float_format="{:.4f}".format, na_rep="")
    )


def as_text(parts: list[str]) -> str:
    """Return the parts in one element, in which Jupyter takes no pair of dollar signs for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
