"""Execute the chapters and write the book."""

import gc
import shutil
import subprocess
import tempfile
from pathlib import Path

from exactbayes._inputs.locations import BOOK
from exactbayes_tools.publishing import kernel, pages

_TEX_PACKAGES = (
    "texlive-xetex texlive-fonts-recommended fonts-freefont-otf fonts-dejavu-core latexmk"
)


def build(
    folder: Path, source: Path = BOOK, *, pdf: bool = False, without_solutions: bool = False
) -> Path:
    """Write ``_build/html`` or ``_build/exact-bayes.pdf`` under a folder, and return its path.

    Raises ValueError after a warning, a broken reference or a failing cell.
    """
    if pdf and (missing := [p for p in ("xelatex", "latexmk") if not shutil.which(p)]):
        raise ValueError(
            f"The PDF needs {' and '.join(missing)}. On Debian: apt install {_TEX_PACKAGES}"
        )
    write, name = (_write_pdf, "exact-bayes.pdf") if pdf else (_write_html, "html")
    output = folder.resolve() / "_build"
    if not without_solutions:
        write(source, output / name, without_solutions=False)
        return output / name

    # The course edition starts from nothing and never sees a solution, so none can leak.
    if pdf:
        (output / name).unlink(missing_ok=True)
    elif (output / name).exists():
        shutil.rmtree(output / name)
    with tempfile.TemporaryDirectory() as temporary:
        edition = Path(temporary).resolve()
        _copy_without_solutions(source, edition)
        write(edition, edition / "_build" / name, without_solutions=True)
        output.mkdir(parents=True, exist_ok=True)
        shutil.move(edition / "_build" / name, output / name)
    return output / name


def _copy_without_solutions(source: Path, edition: Path) -> None:
    # The checks may restate a solution.
    no_checks = shutil.ignore_patterns("checks")
    shutil.copytree(source / "chapters", edition / "chapters", ignore=no_checks)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(source / name, edition)
    for page in (edition / "chapters").glob("*.md"):
        page.write_text(pages.without_solutions(page.read_text(encoding="utf-8")), encoding="utf-8")


def _write_html(source: Path, target: Path, *, without_solutions: bool) -> None:
    _run_sphinx(source, target, "html", without_solutions)


def _write_pdf(source: Path, target: Path, *, without_solutions: bool) -> None:
    latex = target.parent / "latex"
    _run_sphinx(source, latex, "latex", without_solutions)
    print("Typesetting with XeLaTeX...", flush=True)
    # With the settings that Sphinx wrote, and neither the user's nor the files of an earlier run.
    command = ["latexmk", "-norc", "-r", "latexmkrc", "-gg", "-pdf", "book.tex"]
    command += ["-interaction=nonstopmode", "-halt-on-error"]
    typeset = subprocess.run(command, cwd=latex, capture_output=True)
    if typeset.returncode:
        raise ValueError(f"LaTeX stopped. Look for a line that starts with ! in {latex}/book.log.")
    shutil.copy(latex / "book.pdf", target)


@kernel.forking()
def _run_sphinx(source: Path, target: Path, builder: str, without_solutions: bool) -> None:
    # Pages are trees of many small objects, among which Python would keep looking for garbage.
    gc.set_threshold(200_000)
    # Imported here, while the kernels' server is busy with its own imports.
    from jupyter_book.sphinx import build_sphinx

    status = build_sphinx(
        source,
        target,
        builder=builder,
        noconfig=True,
        path_config=source / "_config.yml",
        confoverrides={
            "external_toc_path": (source / "_toc.yml").as_posix(),
            "latex_individualpages": False,
            # The repository, and so Binder, would show the solutions.
            **({"exactbayes_repository": ""} if without_solutions else {}),
        },
        jobs=kernel.WORKERS,
    )
    if status != 0:
        raise ValueError("The book was not built. The cause is above.")
