"""Pictures that come as rows: WebDataset and Parquet shards, and lists of paths."""

CAPTION_CHARACTERS = 1000
