"""asv benchmarks (`make bench`), and the comparison with other libraries (`make compare`)."""
