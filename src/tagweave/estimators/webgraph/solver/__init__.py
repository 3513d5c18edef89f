"""Minimises the objective for many problems at once. Start at `solver.py`; `descent.py` holds the method."""
