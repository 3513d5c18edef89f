"""HTML and CSS to references, with the words that go with each image."""
