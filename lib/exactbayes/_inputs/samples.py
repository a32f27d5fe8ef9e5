"""Two independent normal samples, reduced to what their posteriors depend on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype

from exactbayes._inputs.arrays import Floats, unwarned
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    complete_rows,
    finite,
    numbers,
    standardise,
    whole,
)

_PLACES = ("first", "second")


class Samples(NamedTuple):
    """The first mean less the second, and each sample's standard deviation and size.

    The rest, with both samples' ``values`` end to end, is known only if the data were given.
    """

    gap: float
    stds: Floats
    sizes: Floats
    names: tuple[str, ...] = ()
    left_out: int | None = None
    values: Any = ()

    def in_words(self) -> str:
        """Name the samples, as in "before (n = 12) and after (n = 10)"."""
        names = self.names or ("the first sample", "the second")
        if names[0] == names[1]:
            return "two samples of {} (n = {:,.0f} and {:,.0f})".format(names[0], *self.sizes)
        return " and ".join(f"{a} (n = {n:,.0f})" for a, n in zip(names, self.sizes, strict=True))

    def require_spreads(self, remedy: str) -> None:
        """Refuse a sample that cannot give a proper posterior for a variance of its own."""
        for i, place in enumerate(_PLACES):
            if self.sizes[i] < 2 or self.stds[i] == 0:
                name = f" ({self.names[i]})" if self.names else ""
                fault = "has only one value" if self.sizes[i] < 2 else "is constant"
                raise ValueError(
                    f"The {place} sample{name} {fault}, so the posterior of its variance is "
                    f"improper. {remedy}"
                )


def read_two(x: Any, y: Any, call: str) -> list[Column]:
    """Read the two columns of measurements that were passed to the function ``call``."""
    kinds = [infer_dtype(np.asarray(values).ravel()) for values in (x, y)]
    try:
        first = numbers(x, "x")
        second = numbers(y, "y")
    except ValueError as error:
        if "string" not in kinds:
            raise
        raise ValueError(
            f"{error} If it holds the groups' labels, give two samples instead, as in "
            f'{call}(values[group == "a"], values[group == "b"]).'
        ) from None
    # Two columns of True and False are two samples, and neither is a mask.
    if {*kinds} != {"boolean"}:
        _refuse_mask(first, second, kinds[1] == "boolean", call)
        _refuse_mask(second, first, kinds[0] == "boolean", call)
    return [first, second]


@unwarned
def from_data(x: Any, y: Any, nan_policy: NanPolicy, call: str) -> Samples:
    """Summarise two columns, which need not be of the same length, for the function ``call``."""
    given = read_two(x, y, call)
    samples = [complete_rows([column], nan_policy)[0].values for column in given]
    sizes = np.array([*map(len, samples)], dtype=float)
    if not sizes.all():
        raise ValueError(
            f"The {_PLACES[sizes.argmin()]} sample ({given[sizes.argmin()].name}) has no values. "
            "Check how its rows were selected."
        )
    stds = [standardise(values)[1] for values in samples] / np.sqrt(np.maximum(sizes - 1, 1))
    # An offset that the samples share cancels before either mean is rounded.
    first, second = (standardise(values - samples[0][0])[0] for values in samples)
    gap = first - second
    if not np.isfinite([gap, *stds]).all():
        raise ValueError("The values are too large for floating point. Change their units.")
    names = tuple(column.name for column in given)
    left_out = int(sum(column.missing.sum() for column in given))
    return Samples(gap, stds, sizes, names, left_out, np.concatenate(samples))


def from_stats(means: ArrayLike, stds: ArrayLike, sizes: ArrayLike) -> Samples:
    """Check the summaries of two samples."""
    centres, spreads, counts = one_per_group(means=means, stds=stds, sizes=sizes)
    if whole(counts, "sizes").min() < 1:
        raise ValueError("A sample of size 0 has no mean or variance. Check sizes.")
    if spreads.min() < 0:
        raise ValueError(f"stds are standard deviations, and cannot be {spreads.min():g}.")
    return Samples(float(centres[0]) - float(centres[1]), spreads, counts)


def one_per_group(**arguments: ArrayLike) -> list[Floats]:
    """Read arguments that each hold one number for the first group and one for the second."""
    for name, values in arguments.items():
        if (count := len(finite(values, name))) != 2:
            raise ValueError(f"{name} must hold two numbers, one for each group, not {count}.")
    # This refuses Series that name the groups in different orders.
    columns = complete_rows([*map(numbers, arguments.values(), arguments)], "raise")
    return [column.values for column in columns]


def _refuse_mask(measured: Column, other: Column, is_mask: bool, call: str) -> None:
    """Refuse a mask, or two codes, that say which group each of the measurements is in."""
    values, codes = (each.values[~each.missing] for each in (measured, other))
    if len(measured.values) != len(other.values) or not (len(values) and len(codes)):
        return
    groups = (False, True) if is_mask else (int(codes.min()), int(codes.max()))
    coded = groups in ((0, 1), (1, 2)) and len(codes) > 5 and np.isin(codes, groups).all()
    # Small counts can be all 0 and 1 in one sample, but then the other has small counts too.
    if is_mask or (coded and not ((values == values.round()).all() and 0 <= values.min() <= 3)):
        raise ValueError(
            f"{other.name} seems to say which group each value of {measured.name} is in. Give two "
            f"samples, as in {call}(values[group == {groups[1]}], values[group == {groups[0]}]). "
            f"If it is itself a sample, use {call}_from_stats; for pairs, "
            "compare_means(x - y, 0, paired=True)."
        )
