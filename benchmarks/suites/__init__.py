"""One module a suite, each with ``run(data: Path, quick: bool) -> list[Table]``."""
