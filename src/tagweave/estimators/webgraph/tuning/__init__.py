"""What cross-validation decides: each label's setting, and where its "yes" begins."""
