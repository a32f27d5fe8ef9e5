"""Write the chapters to a folder as notebooks."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat

from exactbayes._inputs.locations import CHAPTERS
from exactbayes_tools.publishing import kernel
from exactbayes_tools.publishing.addresses import Addresses, published, repository
from exactbayes_tools.publishing.execution import execute
from exactbayes_tools.publishing.notebook import reader_notebook
from exactbayes_tools.publishing.pages import notebook_paths


def write_notebooks(folder: Path, chapters: Path = CHAPTERS) -> None:
    """Run and write each notebook that the folder lacks. Those it has may hold a reader's work."""
    addresses = Addresses(repository(chapters.parent), published())
    folder.mkdir(parents=True, exist_ok=True)

    def write(path: Path) -> str:
        target = folder / f"{path.stem}.ipynb"
        if target.exists():
            return f"kept  {target} (rename or delete it to get a fresh one)"
        # Half a notebook would be kept for ever, as if it were the reader's.
        draft = folder / f".{target.name}.part"
        nbformat.write(reader_notebook(path, execute(path), addresses), draft)
        draft.replace(target)
        return f"wrote {target}"

    with kernel.forking(), ThreadPoolExecutor(kernel.WORKERS) as pool:
        for report in pool.map(write, notebook_paths(chapters)):
            print(report, flush=True)
