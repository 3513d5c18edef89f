"""Which images to ask about, and what a random audit shows. Arrays only."""
