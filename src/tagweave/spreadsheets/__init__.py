"""Tables as people save and type them, read into one kind. Label files and lists of pictures both use it."""

from typing import Literal

Subject = Literal["image", "page", "host"]  # What a row is about.
SPACES = " \t\r\n\x0b\x0c\x1a\xa0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u202a\u202c\ufeff"
