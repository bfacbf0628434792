"""Time and money, as people read them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ship.store.items import Spending


@dataclass(frozen=True)
class Cost:
    spending: Sequence[Spending] = ()

    @classmethod
    def total(cls, costs: Iterable[Cost]) -> Cost:
        return cls([part for cost in costs for part in cost.spending])

    @property
    def usd(self) -> float | None:
        """Of the models that have a price. None if only others were used."""
        prices = [part.usd for part in self.spending if part.usd is not None]
        return None if self.spending and not prices else round(sum(prices), 6)

    @property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.spending)

    @property
    def estimated(self) -> bool:
        return any(part.estimated and part.usd is not None for part in self.spending)

    @property
    def by_role(self) -> dict[str, Cost]:
        roles = dict.fromkeys(part.role for part in self.spending)
        return {role: Cost([p for p in self.spending if p.role == role]) for role in roles}

    def __str__(self) -> str:
        if not self.spending:
            return ""
        text = "~" * self.estimated + money(self.usd, self.tokens)
        unpriced = sum(part.tokens for part in self.spending if part.usd is None)
        return f"{text} + {money(None, unpriced)}" if unpriced and self.usd is not None else text


def money(usd: float | None, tokens: int) -> str:
    if usd is None:
        return f"{tokens:,} tokens"
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(0, int(seconds))}s"
