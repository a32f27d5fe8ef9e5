"""Time the library and the book, and print the results as Markdown."""

import argparse
import importlib
import platform
import secrets
import time

import numpy as np

LIBRARY = ("peers", "interfaces", "large", "methods", "two_terms", "designs")
PARTS = (*LIBRARY, "building", "page", "marking")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: new")
    options = parser.parse_args()
    print(f"Seed {options.seed}, Python {platform.python_version()}, {platform.machine()}")
    for part in options.only or PARTS:
        start = time.perf_counter()
        # The peers take long to import, and only one part needs them.
        report = importlib.import_module(part).report
        if part in LIBRARY:
            report(np.random.default_rng(options.seed))
        else:
            report()
        print(f"\nThe part {part} took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
