"""The tables read from each piece of a source."""
