"""Learn the terms that refine tables, on a sample of the records."""
