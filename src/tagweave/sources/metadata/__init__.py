"""What a file says of itself: XMP, IPTC and Exif, and the files that travel with it."""
