"""Folders of pictures, and mirrored sites."""
