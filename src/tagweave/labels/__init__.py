"""What a label is, and what has been said about it."""
