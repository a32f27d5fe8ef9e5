"""Import the heavy packages once, and fork each page's kernel from the result.

`kernel.forking` runs this file as a script. What Jupyter then starts for a page is only a stand-in:
it asks the server for a kernel, and the two end together.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import threading
from importlib import import_module

# What most pages import, directly or not. SymPy's `simplify` wants its units.
PACKAGES = (
    "exactbayes.explorers",
    "exactbayes_tools.publishing.checks",
    "exactbayes_tools.publishing.kernel_setup",
    "formulaic",
    "ipykernel.debugger",
    "ipykernel.kernelapp",
    "scipy.stats",
    "sympy.physics.units",
)


def serve(listener: socket.socket) -> None:
    """Fork a kernel for each stand-in that calls, until the build closes standard input."""
    gc.set_threshold(200_000)
    for package in PACKAGES:
        import_module(package)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as stand_in:
            if os.fork() == 0:
                listener.close()
                return become_kernel(stand_in)


def become_kernel(stand_in: socket.socket) -> None:
    """Take on the stand-in's folder, variables and arguments."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    folder, variables, arguments = json.loads(stand_in.makefile().readline())
    os.chdir(folder)
    os.environ.update(variables)

    def end_with_the_stand_in() -> None:
        stand_in.recv(1)
        os._exit(0)

    threading.Thread(target=end_with_the_stand_in, daemon=True).start()
    # Told of no parent, it would print directions for someone at a terminal.
    import_module("ipykernel.kernelapp").launch_new_instance(arguments, parent_handle=os.getppid())


def stand_in_for_kernel(address: str, arguments: list[str]) -> None:
    """Ask the server for a kernel, and wait until it ends."""
    # Jupyter interrupts a kernel before it stops it, which needs no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        server.sendall(json.dumps([os.getcwd(), dict(os.environ), arguments]).encode() + b"\n")
        server.recv(1)


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(socket.socket(fileno=int(sys.argv[2])))
    else:
        stand_in_for_kernel(sys.argv[1], sys.argv[2:])
