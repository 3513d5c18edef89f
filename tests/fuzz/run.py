"""Coverage-guided fuzzing with Atheris: `python tests/fuzz/run.py archives --seconds 600`.

A target is a file `target_NAME.py` beside this one, with `seeds() -> list[bytes]` and `check(data)`, which raises on
a fault, and optionally `WORDS`, a list of byte strings for the mutator. An input that fails is saved as crash-*,
timeout-* or oom-* in the current folder; `--replay FILE` runs it again.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

TARGETS = sorted(path.stem.removeprefix("target_") for path in Path(__file__).parent.glob("target_*.py"))


def load(name):
    return importlib.import_module(f"fuzz.target_{name}")


def main():
    import atheris

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--corpus", type=Path, help="a folder that keeps the interesting inputs between runs")
    parser.add_argument("--replay", type=Path)
    args = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).parents[1]))
    if args.replay:
        return load(args.target).check(args.replay.read_bytes())

    with atheris.instrument_imports(include=["tagweave"]):
        target = load(args.target)
        seeds = target.seeds()
        for seed in seeds:  # Brings in the modules that are imported on first use.
            target.check(seed)
    scratch = Path(tempfile.mkdtemp(prefix="tagweave-fuzz-"))
    corpus = args.corpus or scratch / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = ['"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in getattr(target, "WORDS", [b"0"])]
    (scratch / "words").write_text("".join(words))
    limits = [f"-max_total_time={args.seconds}", "-timeout=10", "-rss_limit_mb=4096", "-max_len=16384"]
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-dict={scratch / 'words'}", "-print_final_stats=1", *limits], target.check
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
