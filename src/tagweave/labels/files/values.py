"""The ways in which people and spreadsheets write yes, no and unknown."""

import polars as pl

# A spreadsheet writes its truth values in the user's language.
_YES = "yes y true t x positive pos ✓ ✔ ✔️ ✅ ☑ ja wahr oui vrai sí si verdadero vero sim verdadeiro waar да истина 是"
_NO = "no n false f negative neg ✗ ✘ ❌ ☐ nein falsch non faux falso não nee onwaar нет ложь 否"
MISSING = ["-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"]
_UNKNOWN = [*MISSING, "?", "unknown", "unsure", "maybe"]

YES, NO, ZERO, MINUS_ONE, UNKNOWN = range(5)
_CODES = {
    **dict.fromkeys(["1", *_YES.split()], YES),
    **dict.fromkeys(_NO.split(), NO),
    **dict.fromkeys(["0", "-0"], ZERO),
    **dict.fromkeys(["-1", "−1"], MINUS_ONE),
    **dict.fromkeys(_UNKNOWN, UNKNOWN),
}


def codes(cells: pl.Series) -> pl.Series:
    """One of the codes above for each cell, or null where it is no verdict."""
    spellings = cells.drop_nulls().unique()
    plain = (
        spellings.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^'?\+?([-−]?[01])(?:[.,]0*)?(?:e\+?0+)?$", "$1")
    )
    known = plain.replace_strict(_CODES, default=None, return_dtype=pl.Int8)
    found = cells.replace_strict(spellings, known, default=None, return_dtype=pl.Int8)
    return found.zip_with(cells.is_not_null(), pl.Series([UNKNOWN], dtype=pl.Int8))


def truth(code: pl.Series) -> tuple[pl.Series, str]:
    """True, false or null for each code, and how 0 was read."""
    voc_coding = bool((code == MINUS_ONE).any())
    meaning = {YES: True, NO: False, MINUS_ONE: False, ZERO: None if voc_coding else False}
    coding = "1 is yes, -1 is no, 0 and empty are unknown" if voc_coding else "1 is yes, 0 is no, empty is unknown"
    return code.replace_strict(meaning, default=None, return_dtype=pl.Boolean), coding
