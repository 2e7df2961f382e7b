"""Choose the parents of each variable's table."""
