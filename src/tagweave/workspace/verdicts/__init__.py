"""The verdict log, and what stands in it for each image, page and host."""
