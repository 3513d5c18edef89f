"""An evaluation for people to read: a table for the terminal, and a self-contained HTML page."""
