"""Sites in one file: MHTML and ZIM."""
