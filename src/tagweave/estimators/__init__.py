"""The two papers' estimators and their solvers. They know nothing of workspaces or pictures."""
