"""What a project keeps on disk: shards, the catalog, verdicts and the latest fit."""
