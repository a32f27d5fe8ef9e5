"""The IPython extension that each of the book's kernels loads before its page's first cell."""

import matplotlib.pyplot as plt
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Show tables as any notebook does, and draw each figure once."""
    # This is what pandas chooses when it is imported in a notebook, and not before a fork.
    pd.set_option("display.max_columns", 20)
    shell.enable_matplotlib("inline")
    # Pyplot would also draw each figure for a window that is not there.
    plt.uninstall_repl_displayhook()
