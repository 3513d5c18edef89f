"""Makes the vectors that ship with the words."""

from tagweave import progress
from tagweave.features.encoder import resolve_encoder
from tagweave.features.vocabulary import write_vectors

with progress.shown():
    write_vectors(resolve_encoder())
