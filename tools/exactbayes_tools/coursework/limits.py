"""What one submission may use."""

from dataclasses import dataclass

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """The limits on a file handed in, and on its code while it runs."""

    file_mb: int = 20
    archive_mb: int = 100
    archive_files: int = 200
    archive_depth: int = 3
    seconds: float = 60.0  # for one cell, or one call of a student's function
    memory_mb: int = 2000
    output_mb: int = 10
    processes: int = 32
    scratch_mb: int = 100
    stops: int = 3  # how often a notebook may break a limit before the rest is abandoned

    @property
    def notebook_seconds(self) -> float:
        """The time for a whole notebook."""
        return 5 * self.seconds
