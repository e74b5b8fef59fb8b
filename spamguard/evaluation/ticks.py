"""Where an axis gets its labels: at round numbers."""

import math

_ROUND_STEPS = (1, 2, 5, 10)


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is no less than `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in _ROUND_STEPS if power * factor >= least)


def round_values(low: float, high: float, most_steps: int) -> list[float]:
    step = round_step((high - low) / most_steps)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
