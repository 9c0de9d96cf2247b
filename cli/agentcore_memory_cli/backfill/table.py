"""The rows of a CSV or JSON Lines file, each with its line number."""

import csv
import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from agentcore_memory import InvalidInput
from agentcore_memory_cli.archive.jobs import Problems
from agentcore_memory_cli.backfill.columns import Fields

Row = tuple[int, dict[str, Any]]

ROW_LIMIT = 10_000_000
"""Characters."""

_HEADER_WITHIN = 50
_SEPARATORS = ",;\t|"


def read_rows(lines: Iterator[str], fields: Fields, problems: Problems) -> Iterator[Row]:
    """The content decides the format, so that a pipe works too."""
    head, size = [], 0
    for line in islice(lines, _HEADER_WITHIN):
        head.append(line)
        if (size := size + len(line)) > ROW_LIMIT:
            break
    first, second, *_ = *filter(None, map(str.strip, head)), "", ""
    if not first:
        raise InvalidInput("The file is empty.")
    if "\0" in first:
        raise InvalidInput(
            "The file is not UTF-8 text. Unpack it, save it as CSV, or pass --encoding utf-16."
        )
    if first.startswith("[") and first[1:].lstrip()[:1] in ("", "{", "]"):
        raise InvalidInput("The file is one JSON array. Put one object on each line: jq -c '.[]' does that.")
    if first.startswith("{") or second.startswith('{"'):  # A comment above is then reported as a bad line.
        return _json_rows(chain(head, lines), problems)
    skipped, separator = _find_header(head, fields)
    return _csv_rows(chain(head[skipped:], lines), skipped, separator, problems)


def _json_rows(lines: Iterator[str], problems: Problems) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            problems.add(number, "This is not one whole JSON object.")
        elif isinstance(messages := row.get("messages"), list) and all(isinstance(m, dict) for m in messages):
            del row["messages"]
            yield from ((number, row | message) for message in messages)
        else:
            yield number, row


def _find_header(head: list[str], fields: Fields) -> tuple[int, str]:
    """How many lines come before the one that names the columns, and what separates them."""
    csv.field_size_limit(ROW_LIMIT)
    nearest: tuple[dict[str, str], list[str]] = {}, next(csv.reader(line for line in head if line.strip()))
    for skipped, line in enumerate(head):
        splits = [(next(csv.reader([line], delimiter=s, skipinitialspace=True), []), s) for s in _SEPARATORS]
        for names, separator in sorted(splits, key=lambda split: -len(split[0])):
            if len(names) == 1 and any(other in line for other in _SEPARATORS):
                continue
            found = fields.find(names)
            if names and found.keys() >= set(fields.required):
                return skipped, separator
            nearest = max(nearest, (found, names), key=lambda candidate: len(candidate[0]))
    missing = next(name for name in fields.required if name not in nearest[0])
    names = [name.strip()[:40] for name in nearest[1][:30]]
    raise InvalidInput(f"{fields.lacking(missing)} Read as CSV, the file's columns are {names}.")


def _csv_rows(lines: Iterator[str], skipped: int, separator: str, problems: Problems) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [name.strip() for name in next(reader)]
    except csv.Error:
        raise InvalidInput(f"The header, on line {skipped + 1}, has a stray quote.") from None
    names = [name or f"column {at}" for at, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise InvalidInput(f"Two columns are named {max(names, key=names.count)!r}. Rename one.")
    named = max((at for at, name in enumerate(header, 1) if name), default=0)
    while True:
        number = skipped + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            problems.add(
                number, 'A quoted value does not end where its cell does. Write a quote in it as "".'
            )
            continue
        if not any(cells) or cells == header:  # Files that were joined repeat their header.
            continue
        if len(cells) < named or any(cells[named:]):
            problems.add(
                number, f"Expected {named} cells, not {len(cells)}. Quote any that holds {separator!r}."
            )
        else:
            yield number, dict(zip(names[:named], cells, strict=False))
