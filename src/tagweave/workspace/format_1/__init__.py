"""Workspaces and models of format 1, and their migration."""
