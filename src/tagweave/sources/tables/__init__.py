"""Pictures that come as rows: WebDataset and Parquet shards."""
