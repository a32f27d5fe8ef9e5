"""Turning the chapters into pages, notebooks and a PDF.

Start at `build`, which runs Sphinx, and `extension`, which hooks the other modules into it.
docs/publishing.md says what each does.
"""
