"""How well a domain copes: the delay that its answers call for, and its claim on scarce fetch slots."""

import msgspec

from crawlstream.agents.policies.ready_queue import USUAL_COST

OVERLOADED = frozenset({429, 503})
_REFUSALS = OVERLOADED | {403}
_EASY_SECONDS = 0.4  # an answer that starts within this shows no strain
_USUAL_CONCURRENCY = 4
_MOST_FOR_LATENCY = 30.0
_FIRST_PENALTY, _RECOVERY = 0.25, 0.9
_LEAST_CEILING, _CEILING_FACTOR, _MOST_CEILING = 5.0, 20, 60.0
_HALF_LIFE_SECONDS = 60.0
_REFUSALS_TO_GIVE_UP, _GIVEN_UP_SECONDS, _LONGEST_COUNTED = 30, 60.0, 3700.0


class Strain(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    latency: float = 0.0  # to the first byte, smoothed
    success: float = 1.0
    penalty: float = 0.0
    refused_at: float = 0.0
    refusals: int = 0  # first tries in a row that gave 429 or 503
    refused_for: float = 0.0

    def delay(self, concurrency: int) -> float:
        if self.latency <= _EASY_SECONDS:
            return self.penalty
        # Whoever asks for many requests at once knows the server to be slow.
        slow = (self.latency - _EASY_SECONDS) * min(1.0, _USUAL_CONCURRENCY / concurrency)
        return max(self.penalty, min(_MOST_FOR_LATENCY, slow))

    def cost(self, weight: float) -> int:
        """It is bounded, so no domain starves."""
        return max(1, round(USUAL_COST * (1 + min(self.latency, 9)) / (weight * max(0.1, self.success**2))))

    def gave_up(self, patience: float, born: float, now: float) -> bool:
        """Only for a while after the last refusal, so that later URLs try again."""
        if self.refusals < _REFUSALS_TO_GIVE_UP:
            return False
        return self.refused_for >= patience and born <= self.refused_at and now < self.refused_at + _GIVEN_UP_SECONDS

    def answered(self, now: float, status: int, written: float, latency: float, delay: float, *, first: bool) -> None:
        """`first` is false for a retry: a few broken pages must not slow all the others."""
        latency = min(latency, 2 * self.latency + 1)  # nor must one slow page
        self.latency += (latency - self.latency) * (0.3 if latency > self.latency else 0.1)
        if first:
            self.success += ((status < 500 and status not in _REFUSALS) - self.success) * 0.1
        if status not in OVERLOADED:
            self.refusals, self.refused_for = 0, 0.0
            self.penalty = self.penalty * _RECOVERY if self.penalty > 0.01 else 0.0
            return
        if first and written >= self.refused_at:  # those that were already on their way say nothing new
            ceiling = min(_MOST_CEILING, max(_LEAST_CEILING, _CEILING_FACTOR * delay))
            self.penalty = min(ceiling, max(_FIRST_PENALTY, 2 * self.penalty, 2 * delay))
            self.refused_for += min(_LONGEST_COUNTED, now - self.refused_at) if self.refusals else 0.0
            self.refusals += 1
            self.refused_at = now

    def rested(self, seconds: float) -> None:
        """It had no work for so long, and what was known of it fades."""
        kept = 0.5 ** (max(0.0, seconds) / _HALF_LIFE_SECONDS)
        self.latency, self.success = self.latency * kept, 1 - (1 - self.success) * kept
        self.penalty, self.refusals, self.refused_for = (
            self.penalty * kept,
            round(self.refusals * kept),
            self.refused_for * kept,
        )

    def failed(self) -> None:
        self.success *= 0.9
