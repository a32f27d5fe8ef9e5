"""Each student's own data, their self-checks, and the checks that mark an answer."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from exactbayes import Posterior, Posteriors
from exactbayes._inputs.arrays import Floats

_NO_ID = (
    "STUDENT_ID is empty, so these are not your own data. Type your ID between its quotation "
    "marks, above the first exercise, and run the cells again from there."
)
_WRONG = "This is not the right answer."
# Slips that can be made in any exercise, each with what it does to the right answer.
_SLIPS: dict[str, Callable[[Floats], Floats]] = {
    "The values are right, but in the opposite order.": np.flip,
    "The size is right, but the sign is not.": np.negative,
    "The sign is wrong: was a difference taken the other way round?": lambda x: -np.flip(x),
    "This is 100 times the answer: a percentage, where a fraction was wanted?": lambda x: 100 * x,
    "This is a hundredth of the answer: a fraction, where a percentage was wanted?": (
        lambda x: x / 100
    ),
    "This is one minus the answer: the other tail?": lambda x: np.where(x * x < x, 1 - x, np.nan),
    "This is the reciprocal of the answer: a ratio upside down?": lambda x: 1 / np.flip(x),
    "This is the square of the answer: a variance, for a standard deviation?": np.square,
    "This is the square root of the answer: a standard deviation, for a variance?": np.sqrt,
}


class WrongAnswer(AssertionError):
    """An answer that fails a check. For a sequence, ``right`` says which of its values pass."""

    def __init__(self, message: str, right: Sequence[bool] = ()) -> None:
        super().__init__(message)
        self.right = right


def normalise_id(student_id: str) -> str:
    """Return the form of an ID that ignores case, surrounding spaces and how accents were typed."""
    if not isinstance(student_id, str):
        raise TypeError('Put your ID in quotation marks, as in STUDENT_ID = "0123".')
    return unicodedata.normalize("NFC", student_id.strip().casefold())


def own_rng(student_id: str, exercise: str) -> Generator:
    """Return a generator that depends on the student and the exercise, and on nothing else.

    Examples
    --------
    >>> own_rng("Ab01", "ex-eggs").random() == own_rng(" aB01 ", "ex-eggs").random()
    True
    """
    digest = hashlib.sha256(f"{normalise_id(student_id)}\n{exercise}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def confirm_id(student_id: str) -> None:
    """Say whose data the exercises will draw, or that the ID has yet to be filled in."""
    if normalise_id(student_id):
        print(f"The exercises will draw the data of {student_id.strip()}.")
    else:
        print(_NO_ID, file=sys.stderr)


@contextmanager
def self_check(student_id: str | None = None) -> Iterator[None]:
    """Say whether the assertions inside hold, and let the notebook run on if they do not.

    Examples
    --------
    >>> with self_check():
    ...     assert 0.3 > 0, "A variance is positive."
    Self-check passed. It catches only some slips, so check your reasoning too.
    """
    if student_id is not None and not normalise_id(student_id):
        print(_NO_ID, file=sys.stderr)
    try:
        yield
    except NameError as error:
        print(f"Not answered yet: {error.name} is not defined.", file=sys.stderr)
    except AssertionError as error:
        print(f"Self-check failed. {error}", file=sys.stderr)
    except Exception as error:
        print(
            f"The self-check could not use your answer ({describe_error(error)}). Is it of the "
            "kind that the exercise asks for? A posterior is not yet its .mean() or its "
            ".interval().",
            file=sys.stderr,
        )
    else:
        print("Self-check passed. It catches only some slips, so check your reasoning too.")


def describe_error(error: BaseException) -> str:
    """Put an error in a line, without the names of the classes that make a posterior."""
    classes = rf"\b({_family(Posterior)}|{_family(Posteriors)})(?='| object)"
    return re.sub(classes, "posterior", f"{type(error).__name__}: {error}")


def _family(kind: type) -> str:
    return "|".join([kind.__name__, *map(_family, kind.__subclasses__())])


def in_symbols(expression: Any, *symbols: Any) -> Any:
    """Rewrite a SymPy expression in ``symbols``, each of which replaces those of its name.

    SymPy tells apart two symbols that print alike if they were made with different assumptions.
    """
    return _by_name(_as_expression(expression), {str(symbol): symbol for symbol in symbols})


def value_at(expression: Any, /, **values: Any) -> float:
    """Evaluate a SymPy expression, finding its symbols by name. If it is not real, give NaN.

    Examples
    --------
    >>> import sympy as sp
    >>> value_at(sp.Symbol("n", integer=True) - 1, n=9)
    8.0
    """
    value = _evaluate(_as_expression(expression, values), values)
    return value.real if abs(value.imag) <= 1e-12 * abs(value.real) else np.nan


def check_number(
    answer: Any,
    expected: ArrayLike,
    *,
    rtol: float = 1e-3,
    atol: float = 0.0,
    mistakes: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Raise AssertionError unless a number, or each of a sequence of numbers, is right.

    ``mistakes`` maps the description of a usual mistake to the value it gives, for the feedback.
    """
    if answer is None:
        raise WrongAnswer("The answer is None. Does your function print where it should return?")
    try:
        given = np.asarray(answer, float).squeeze()
    except (TypeError, ValueError):
        raise WrongAnswer(f"The answer should be numeric, not {answer!r}.") from None
    target = np.asarray(expected, float).squeeze()
    if given.size != target.size:
        wanted = "one number" if target.size == 1 else f"{target.size} numbers"
        raise WrongAnswer(f"The answer should be {wanted}, not {given.size}.")
    if given.shape != target.shape:
        raise WrongAnswer(f"The answer should have the shape {target.shape}, not {given.shape}.")
    right = np.isclose(given, target, rtol=rtol, atol=atol)
    if right.all():
        return

    def matches(value: ArrayLike) -> bool:
        other = np.asarray(value, float).squeeze()
        return given.shape == other.shape and np.allclose(given, other, rtol=rtol, atol=atol)

    with np.errstate(all="ignore"):
        slips = [message for message, slip in _SLIPS.items() if matches(slip(target))]
        message = _usual_mistake(matches, mistakes) or _slip(given[~right], target[~right], slips)
    raise WrongAnswer(message, right.ravel().tolist())


def _slip(given: Floats, target: Floats, slips: list[str]) -> str:
    """Say what can be said of wrong values that are none of the exercise's own mistakes."""
    if not np.isfinite(given).all():
        return f"{_WRONG} It is not a finite number."
    if all(map(_is_rounded, given.tolist(), target.tolist())):
        return "This is right as far as it goes, but too rounded. Give the accuracy asked for."
    if slips:
        return slips[0]
    if np.allclose(given, target, rtol=0.01, atol=0):
        return f"{_WRONG} It is within 1%: did you round on the way, or use an approximation?"
    if given.size == 1:
        return f"{_WRONG} It is too {'high' if given > target else 'low'}."
    return _WRONG


def _is_rounded(given: float, target: float) -> bool:
    _, digits, exponent = Decimal(repr(given)).normalize().as_tuple()
    # A single figure, zero included, or a count, could agree by luck.
    if target.is_integer() or (len(digits) == 1 and int(exponent) >= 0):
        return False
    return abs(given - target) <= 0.5 * 10.0 ** int(exponent)


def check_function(
    answer: Any,
    expected: Callable[..., ArrayLike],
    cases: Iterable[tuple[Any, ...]],
    *,
    rtol: float = 1e-3,
    atol: float = 0.0,
    mistakes: Mapping[str, Callable[..., ArrayLike]] | None = None,
) -> None:
    """Raise AssertionError unless a function is right for each tuple of arguments in ``cases``."""
    if not callable(answer):
        raise WrongAnswer(f"The answer should be a function, not {answer!r}.")
    for case in cases:
        right = expected(*case)
        wrong = {name: mistake(*case) for name, mistake in (mistakes or {}).items()}
        try:
            check_number(returned := answer(*case), right, rtol=rtol, atol=atol, mistakes=wrong)
        except WrongAnswer as error:
            trial = f"Given {_brief(*case)}, it returns {_brief(returned)}."
            raise WrongAnswer(f"{trial} {error}") from None


def _brief(*values: Any) -> str:
    with np.printoptions(threshold=8, precision=6, legacy="1.25"):
        return ", ".join(" ".join(str(value).split())[:80] for value in values)


def check_expression(
    answer: Any,
    expected: Any,
    ranges: Mapping[str, tuple[float, float]],
    *,
    proportional_in: Iterable[str] = (),
    mistakes: Mapping[str, Any] | None = None,
) -> None:
    """Raise AssertionError unless a SymPy expression equals the expected one, in any form.

    The two are compared at random points. ``ranges`` gives the range of each symbol by name; a
    pair of integers asks for whole numbers. With ``proportional_in``, a factor that is free of
    those symbols is ignored, as it is in a density known up to a constant.
    """
    import sympy as sp

    answer = _as_expression(answer, ranges)
    rng = np.random.default_rng(0)

    def draw(low: float, high: float) -> Any:
        if isinstance(low, int) and isinstance(high, int):
            return sp.Integer(rng.integers(low, high + 1))
        return sp.Float(rng.uniform(low, high), 30)

    def matches(other: Any, varying: Sequence[str] = tuple(proportional_in)) -> bool:
        for _ in range(6):
            point = {name: draw(*ranges[name]) for name in ranges}
            left = _evaluate(answer, point)
            right = _evaluate(other, point)
            if varying:
                # A constant may be large or negative, but i is the root of a wrong sign.
                constant = left / (right or 1)
                if not constant or abs(constant.imag) > 1e-8 * abs(constant):
                    return False
                # Proportional functions have f(a) g(b) = g(a) f(b).
                point |= {name: draw(*ranges[name]) for name in varying}
                left *= _evaluate(other, point)
                right *= _evaluate(answer, point)
            if not np.isclose(left, right, rtol=1e-8, atol=0 if right else 1e-20):
                return False
        return True

    if matches(expected):
        return
    if message := _usual_mistake(matches, mistakes):
        raise WrongAnswer(message)
    if matches(expected, varying=[*ranges]):
        raise WrongAnswer(f"{_WRONG} It is out by a constant factor.")
    raise WrongAnswer(_WRONG)


def _usual_mistake(matches: Callable[[Any], bool], mistakes: Mapping[str, Any] | None) -> str:
    for description, result in (mistakes or {}).items():
        if matches(result):
            return f"This is the result of a usual mistake: {description}."
    return ""


def _as_expression(answer: Any, names: Iterable[str] | None = None) -> Any:
    """Return an answer as an expression, which may have no symbols but those of ``names``."""
    import sympy as sp

    with suppress(sp.SympifyError):
        answer = sp.sympify(answer, strict=True)
    if not isinstance(answer, sp.Expr) or answer.is_Matrix:
        raise WrongAnswer("The answer should be a SymPy expression.")
    if names is not None and (strangers := sorted({*map(str, answer.free_symbols)} - {*names})):
        raise WrongAnswer(f"The answer should not contain {', '.join(strangers)}.")
    return answer


def _by_name(expression: Any, values: Mapping[str, Any]) -> Any:
    return expression.subs({s: values.get(str(s), s) for s in expression.free_symbols})


def _evaluate(expression: Any, point: Mapping[str, Any]) -> complex:
    import sympy as sp

    try:
        return complex(_by_name(sp.sympify(expression), point).doit().evalf(30))
    except TypeError:
        return np.nan
