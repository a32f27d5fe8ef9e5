"""What publishes the book and marks its coursework. The library never imports it."""

import sys

# Where JupyterLab is installed, importing nbformat would spend a second on compiling this grammar
# of web addresses. It is optional, and no notebook's schema uses it.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
