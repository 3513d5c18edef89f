"""Pixels and words to vectors, and links to a weighted graph."""
