"""Splitting an amount into whole cents."""

from .settings import BROKEN


def split(amount: int, weights: list[int]) -> list[int]:
    """The parts, by the method of the largest remainder. A tie goes to the earlier part."""
    total = sum(weights)
    if BROKEN == "rounds_each_share":
        return [round(amount * weight / total) for weight in weights]
    parts = [amount * weight // total for weight in weights]
    remainders = [amount * weight % total for weight in weights]
    order = sorted(range(len(weights)), key=lambda index: -remainders[index])
    if BROKEN == "spare_cents_in_list_order":
        order.sort()
    if BROKEN == "tie_to_last_share":
        order = sorted(range(len(weights)), key=lambda index: remainders[index])[::-1]
    for index in order[: amount - sum(parts)]:
        parts[index] += 1
    return parts
