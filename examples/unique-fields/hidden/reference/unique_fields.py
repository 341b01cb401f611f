"""Unique fields for TinyDB."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from tinydb import TinyDB
from tinydb.table import Table

Documents = dict[int, Mapping[str, Any]]


class DuplicateKeyError(ValueError):
    """Two documents would have the same value in a unique field."""


def refuse_duplicates(documents: Iterable[Mapping[str, Any]], fields: Iterable[str]) -> None:
    # A list, since a value need not be hashable.
    seen: list[tuple[str, Any]] = []
    for document in documents:
        for field in fields:
            value = document.get(field)
            if value is None:
                continue
            if (field, value) in seen:
                raise DuplicateKeyError(f"{field} = {value!r} is taken")
            seen.append((field, value))


class UniqueTable(Table):
    unique: tuple[str, ...] = ()

    def make_unique(self, fields: tuple[str, ...]) -> None:
        refuse_duplicates(self, fields)
        self.unique = tuple({*self.unique, *fields})

    def _update_table(self, updater: Callable[[Documents], None]) -> None:
        def checked(table: Documents) -> None:
            # A storage in memory hands out the very documents that it keeps.
            table.update(deepcopy(table))
            updater(table)
            refuse_duplicates(table.values(), self.unique)

        super()._update_table(checked)


class UniqueDB(TinyDB):
    table_class = UniqueTable

    def table(self, name: str, unique: Iterable[str] = (), **kwargs: Any) -> Table:
        table = super().table(name, **kwargs)
        assert isinstance(table, UniqueTable)
        if fields := tuple(set(unique)):
            table.make_unique(fields)
        return table
