"""A saved model's file and its schema."""
