"""Other libraries, each set up as its users would set it up."""
