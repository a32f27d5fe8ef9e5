"""Give each exercise the number that `pages.targets` gives it, in which a warm-up is 0."""

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

from exactbayes_tools.publishing.pages import targets


def number_exercises(app: Sphinx) -> None:
    """Act on either side of Sphinx's own counting, which has priority 500."""
    # Sphinx rewrites a page whose numbers it finds changed, so it must first see its own again.
    app.connect("env-get-updated", _count_from_one, priority=400)
    app.connect("env-get-updated", _count_as_the_book_does, priority=600)


def exercise_name(env: BuildEnvironment, page: str, label: str) -> str:
    """Return a name such as "Exercise 3.0"."""
    return "Exercise " + ".".join(map(str, env.toc_fignumbers[page]["exercise"][label]))


def _count_from_one(app: Sphinx, env: BuildEnvironment) -> list[str]:
    for numbers in env.toc_fignumbers.values():
        exercises = numbers.get("exercise", {})
        for place, (label, number) in enumerate(exercises.items(), start=1):
            exercises[label] = (*number[:-1], place)
    return []


def _count_as_the_book_does(app: Sphinx, env: BuildEnvironment) -> list[str]:
    ours = targets(app.srcdir / "chapters")
    for numbers in env.toc_fignumbers.values():
        exercises = numbers.get("exercise", {})
        for label, number in exercises.items():
            exercises[label] = (*number[:-1], int(ours[label].number.rpartition(".")[2]))
    return []
