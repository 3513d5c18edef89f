"""Tables, sidecars and the report."""
