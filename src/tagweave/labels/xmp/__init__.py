"""XMP: packets, the metadata inside photos, keywords, and whose sidecar a file is."""
