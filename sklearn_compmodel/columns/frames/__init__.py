"""Read and build the tables of each library."""
