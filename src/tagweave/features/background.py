"""What an image may show instead. A name's score says how much better it fits than these do.

The list is fixed, so one name is enough. Changing it changes every name's score.
"""

from pathlib import Path

import numpy as np

from tagweave.arrays import Singles
from tagweave.features.encoder import EncoderSpec, embed_texts
from tagweave.features.encoder.stored import ship, shipped

_SHIPPED = Path(__file__).with_name("background.safetensors")
_BY_THEME = {
    "people": "man, woman, child, baby, crowd, face, hand, legs, hair, athlete, worker, musician, soldier, family",
    "animals": "animal, pet, livestock, fish, insect, reptile, monkey, deer, rabbit, duck, lion, "
    "goat, pig, frog, turtle, squirrel, fur, feathers",
    "plants": "tree, grass, flowers, leaves, bush, forest, crops, mushroom",
    "land": "sky, clouds, sunset, night, mountain, sea, river, beach, snow, desert, rocks, field, dirt, fire, stars",
    "town": "street, road, pavement, building, house, tower, bridge, fence, pole, roof, church, ruins, shop, park, "
    "station, airport, harbour, stadium, factory, farm, statue",
    "rooms": "wall, floor, ceiling, window, door, stairs, kitchen, bathroom, bedroom, living room, office, "
    "restaurant, classroom, stage, curtain, shelf, cupboard, desk, carpet, lamp, mirror, pillow, tiles",
    "vehicles": "vehicle, wheel, tractor, ship, helicopter, rocket, railway track, engine, trolley, scooter",
    "food": "food, plate, bread, meat, salad, fruit, vegetables, soup, rice, cheese, dessert, drink, pan, "
    "lemon, tomato, egg, biscuit",
    "things": "shirt, jacket, dress, shoes, hat, glasses, jewellery, bag, box, basket, toy, tool, machine, cables, "
    "electronics, camera, musical instrument, flag, paper, towel, coins, candle, medicine, sports equipment",
    "small things": "ladder, bucket, hammer, key, pen, wallet, helmet, balloon, barrel, broom, kettle, jar, can, tray, "
    "stool, radio, printer, headphones, guitar, doll, tent, rope, net, belt, scarf, sock, comb, fan, bin",
    "surfaces": "wood, metal, plastic, fabric, glass, bricks, shadow, blur, pattern, plain background",
    "graphics": "logo, icon, button, arrow, banner, advertisement, text, handwriting, document, screenshot, web page, "
    "dialog box, chart, diagram, table of numbers, map, formula, poster, book cover, cartoon, drawing, painting, "
    "3D render, video game, barcode, sign, satellite image, microscope image, colour gradient, noise",
}

BACKGROUND = tuple(word for words in _BY_THEME.values() for word in words.split(", "))
_TEXTS = [f"a photo of a {word}." for word in BACKGROUND]


def background_vectors(spec: EncoderSpec) -> Singles:
    found = shipped(_SHIPPED, spec, "\n".join(_TEXTS))
    return found["vectors"].astype(np.float32) if found else embed_texts(spec, _TEXTS)


def ship_background(spec: EncoderSpec) -> None:
    ship(_SHIPPED, spec, "\n".join(_TEXTS), {"vectors": embed_texts(spec, _TEXTS).astype(np.float16)})
