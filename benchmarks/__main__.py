"""Run each benchmark in its quick form, which needs no outside data. `python -m benchmarks.NAME --help` has more."""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    known = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if '"--quick"' in path.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    failed = []
    for name in parser.parse_args().names or known:
        print(f"\n# {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", "--quick"]):
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
