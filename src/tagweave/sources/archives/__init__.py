"""Readers for the files that hold many records: WARC, ARC, WACZ, tar and Parquet."""
