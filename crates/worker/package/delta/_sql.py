"""Puts a program's texts into SQL, so that they stay texts."""

from __future__ import annotations

import re

# A name of up to three parts, each of which may be in backticks.
_PART = r"(?:\w+|`(?:[^`]|``)+`)"
_TABLE_NAME = re.compile(rf"\s*{_PART}(?:\.{_PART}){{0,2}}\s*")


def string(text: str) -> str:
    # `${` would start a variable.
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\u007b") + "'"


def name(text: str) -> str:
    # Backticks have no escape for it, and the variable's value could name another table.
    if "${" in text:
        raise ValueError(f"{text!r} cannot be a name or a table's path, since SQL takes ${{ for a variable")
    return "`" + text.replace("`", "``") + "`"


def path(text: str) -> str:
    """A name is taken for a path only if it has a slash."""
    return "delta." + name(text if "/" in text else f"./{text}")


def table_name(text: str) -> str:
    if not _TABLE_NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not the name of a table")
    return text.strip()


def lacks_database(table: str) -> bool:
    return re.fullmatch(_PART, table) is not None
