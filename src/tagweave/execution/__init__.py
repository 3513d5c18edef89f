"""Where work runs: a process pool, Ray, and a large graph in parts."""
