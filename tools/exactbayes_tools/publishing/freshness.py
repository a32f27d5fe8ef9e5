"""What a build may keep from the last one. Sphinx alone knows only which pages were edited."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from sphinx.application import ENV_PICKLE_FILENAME, Sphinx
from sphinx.environment import BuildEnvironment

from exactbayes._inputs.locations import DATA, PACKAGE
from exactbayes_tools.publishing import pages


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


def _remove_leftovers(app: Sphinx) -> None:
    """Remove the pages, notebooks and figures that the book no longer has."""
    for folder in ("chapters", "_sources/chapters"):
        for path in (app.outdir / folder).glob("*.*"):
            if f"chapters/{path.stem}" not in app.env.found_docs:
                path.unlink()
    figures = {name for _, name in app.env.images.values()}
    for path in (app.outdir / "_images").glob("*"):
        if path.name not in figures:
            path.unlink()


def _depend_on_checks(app: Sphinx, page: str, source: list[str]) -> None:
    module = pages.checks_path(Path(app.env.doc2path(page)))
    if module.exists():
        app.env.note_dependency(str(module))


def keep_fresh(app: Sphinx) -> None:
    """Run or write a page again whenever anything that it may depend on has changed."""
    # Sphinx reads every page again when an "env" setting changes, and writes it for an "html" one.
    # Any number on any page may depend on the library and the data, so a change runs them all.
    files = [*PACKAGE.rglob("*"), *Path(__file__).parent.rglob("*")]
    code = (path for path in files if path.suffix in (".py", ".js", ".css", ".html"))
    app.add_config_value("exactbayes_code", _digest([*code, *DATA.rglob("*")]), "env")
    # Any page may refer to a label, a work or a style, so a change writes them all.
    chapters = app.srcdir / "chapters"
    assets = _digest([*chapters.glob("*.bib"), *chapters.glob("_static/*")])
    app.add_config_value("exactbayes_shared", [repr(pages.targets(chapters)), assets], "html")

    # The stamp names the last builder, and is there only if that build reached its end.
    stamp = app.doctreedir / "finished"
    last = stamp.read_text() if stamp.exists() else None
    stamp.unlink(missing_ok=True)
    if last is None:
        (app.doctreedir / ENV_PICKLE_FILENAME).unlink(missing_ok=True)
        shutil.rmtree(app.outdir.parent / "jupyter_execute", ignore_errors=True)

    def unwritten(app: Sphinx, env: BuildEnvironment) -> set[str]:
        """The PDF's build may have run pages again, and Sphinx would not then write their HTML."""
        return set() if last == app.builder.name else env.found_docs

    def finish(app: Sphinx, error: Exception | None) -> None:
        if error is None:
            _remove_leftovers(app)
            stamp.write_text(app.builder.name)

    app.connect("source-read", _depend_on_checks)
    app.connect("env-updated", unwritten)
    app.connect("build-finished", finish, priority=900)
