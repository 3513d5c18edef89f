"""Two-stage multi-label annotation: one classifier a label, then a second that also reads the dependent labels."""
