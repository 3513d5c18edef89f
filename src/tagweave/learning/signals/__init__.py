"""What each kind of evidence says of an image: the names, the examples' content, and the links."""
