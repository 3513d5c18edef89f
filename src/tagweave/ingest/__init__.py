"""Bringing sources into a workspace, and keeping it whole."""
