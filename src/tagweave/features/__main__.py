"""Makes the arrays that ship for the default encoder, so that no user waits for them."""

from tagweave import progress
from tagweave.features.background import ship_background
from tagweave.features.encoder import resolve_encoder
from tagweave.features.encoder.cpu.prepared import ship_calibration
from tagweave.features.vocabulary import ship_vocabulary

with progress.shown():
    for ship in ship_calibration, ship_background, ship_vocabulary:
        ship(resolve_encoder())
