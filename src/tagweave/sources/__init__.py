"""Bytes to records: pages, links, and images with their words.

`discovery` splits a source into pieces. `scanning` reads one into the tables of `rows`, through `collecting`.
`joining` makes one catalog of them, and `reading` fetches an image's bytes again.
"""
