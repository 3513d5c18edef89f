"""The labelling page and the HTTP API."""
