"""A kernel that is the same for everyone, whatever their own settings."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager

# One more than the cores, because each page leaves its core idle while its kernel starts and stops.
WORKERS = min((os.cpu_count() or 1) + 1, 4)

# Variables that change what code does or shows. Those that say where packages are found stay.
_SETTINGS = re.compile(
    r"MPL|MATPLOTLIB|IPYTHON|JUPYTER|SYMPY|PANDAS"
    r"|PYTHON(?!PATH|HOME|USERBASE|NOUSERSITE|DONTWRITEBYTECODE|PYCACHEPREFIX)"
)
# Without -P, the modules beside the script would hide any package of the same name.
_SERVER = [sys.executable, "-P", str(Path(__file__).with_name("kernel_server.py"))]
_ALONE = [sys.executable, "-m", "ipykernel_launcher"]
_SETUP = [
    "--ext=exactbayes_tools.publishing.kernel_setup",
    "--InteractiveShellApp.reraise_ipython_extension_failures=True",
]
# The address of the server, while there is one.
_servers: list[str] = []


@contextmanager
def forking() -> Iterator[None]:
    """Within this, kernels start with their heavy packages imported. Only Linux forks safely."""
    if sys.platform != "linux":
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        address = f"{folder}/kernels"
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [*_SERVER, "--serve", str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=environment(Path(folder)),
            )
        _servers.append(address)
        with server:
            try:
                yield
            finally:
                _servers.pop()
                server.terminate()


def manager(folder: Path) -> AsyncKernelManager:
    """Return the manager of a kernel in this very Python, even if another is called python3."""
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if kernel.kernel_spec:
        program = [*_SERVER, _servers[-1]] if _servers else _ALONE
        kernel.kernel_spec.argv = [*program, "-f", "{connection_file}", *_SETUP]
    if os.name == "posix":
        # Socket files leave no port open, and none for kernels to race for.
        kernel.transport = "ipc"
        kernel.ip = str(folder / ".kernel")
    return kernel


def environment(folder: Path) -> dict[str, str]:
    """Return a kernel's variables, under which it reads no settings and writes only in a folder."""
    kept = {name: value for name, value in os.environ.items() if not _SETTINGS.match(name)}
    return kept | {
        "IPYTHONDIR": str(folder),
        "JUPYTER_CONFIG_DIR": str(folder),
        "JUPYTER_DATA_DIR": str(folder),
        "MPLCONFIGDIR": str(folder),
        "MPL_IGNORE_SYSTEM_FONTS": "1",
        # SymPy's choices follow the order of its sets.
        "PYTHONHASHSEED": "0",
        # The debugger, which nothing uses, would print advice.
        "PYDEVD_DISABLE_FILE_VALIDATION": "1",
        # Progress goes to stderr, which stops a build.
        "TQDM_DISABLE": "1",
        # Chapters run side by side, so threads inside each would only compete.
        "OPENBLAS_NUM_THREADS": "1",
    }
