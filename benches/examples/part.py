"""What each part of the benchmark provides."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from gate import Gate, Result

Cases = Iterator[tuple[str, Callable[[], Result]]]
Results = dict[str, Result]


@dataclass(frozen=True)
class Row:
    measure: str
    figure: str
    # None if the measure has no target.
    holds: bool | None = None
    # Whether the table at the end repeats it.
    is_headline: bool = False


@dataclass(frozen=True)
class Part:
    cases: Callable[[Gate], Cases]
    # From the results of all its cases, by name.
    rows: Callable[[Results], list[Row]]
    # How many cases are played at once.
    jobs: int = 1


def under(results: Results, prefix: str) -> list[Result]:
    return [result for name, result in results.items() if name.startswith(prefix)]


def median(results: Iterable[Result], field: str) -> float:
    return float(statistics.median(result[field] for result in results))
