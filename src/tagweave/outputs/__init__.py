"""Tags and pictures on their way out: the selection, and each format."""
