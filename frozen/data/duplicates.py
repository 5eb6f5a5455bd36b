"""Rows that a log holds more than once."""

from frozen.data.database import Database, one_value
from frozen.data.reader import RawFile
from frozen.data.spec import Spec, squash


def fields(spec: Spec, file: RawFile) -> dict[str, str]:
    """SQL for the columns that `drop` needs in the loaded table."""
    if spec.duplicates != "drop":
        return {}
    named = sorted(set(range(len(file.header))) - file.unnamed, key=lambda at: squash(file.header[at]))
    return {"_content": f"md5_number(to_json([{', '.join(f'_{at}' for at in named)}]))"}


def drop(db: Database, spec: Spec, table: str) -> int:
    """Keep the first of rows that are equal in every named column. Returns how many went."""
    if spec.duplicates != "drop":
        return 0
    firsts = f"SELECT min(rowid) FROM {table} GROUP BY _content"
    return int(one_value(db, f"DELETE FROM {table} WHERE rowid NOT IN ({firsts})"))
