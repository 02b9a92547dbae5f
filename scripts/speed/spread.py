"""Whether one build's times vary more between launches than another's, or have shifted."""

import math
import random
import statistics
from collections.abc import Sequence

from speed.harness import Bench, Ratio, pair_up, row, table

RESAMPLES = 1000

Times = dict[int, float]  # one launch's microseconds, by size


def spread(times: Sequence[float]) -> float:
    """The mean distance from the median, in logarithms."""
    middle = statistics.median(times)
    return statistics.fmean(abs(math.log(each / middle)) for each in times)


def spread_ratio(rounds: Sequence[tuple[Times, Times]], sizes: Sequence[int]) -> Ratio:
    """Takes the geometric mean over the sizes. The interval comes from resampling whole rounds."""

    def ratio(sample: Sequence[tuple[Times, Times]]) -> float:
        ours, theirs = (sum(math.log(spread([launch[size] for launch in side]) or 1e-9) for size in sizes) for side in zip(*sample))
        return math.exp((ours - theirs) / len(sizes))

    rng = random.Random(1)
    cuts = statistics.quantiles((ratio(rng.choices(rounds, k=len(rounds))) for _ in range(RESAMPLES)), n=40)
    return Ratio(ratio(rounds), cuts[0], cuts[-1])


def compare(bench: Bench, ours: Sequence[Times], before: Sequence[Times]) -> None:
    table("Size", "Spread between launches", "Before", "Spread ÷ before", "Target", "Time ÷ before")
    every_size = list(ours[0])
    for label, sizes in [*((f"{size:,} B", [size]) for size in every_size), ("All", every_size)]:
        spreads = (statistics.fmean(spread([launch[size] for launch in side]) for size in sizes) for side in (ours, before))
        ratio = spread_ratio(list(zip(ours, before)), sizes)
        shift = pair_up(*([statistics.geometric_mean(launch[size] for size in sizes) for launch in side] for side in (ours, before))).ratio
        # Among so many sizes, one would miss by chance.
        target = bench.at_most(ratio, 1.0) if sizes is every_size else ""
        row(label, *(f"{each:.0%}" for each in spreads), str(ratio), target, str(shift))
