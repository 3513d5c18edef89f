"""Bytes to records: pages, links, images with their context, and labels."""
