"""python -m benchmarks.papers [--only PART ...]"""

import argparse

from benchmarks.papers import anchors, simulated_users
from benchmarks.printing import print_table

_PARTS = {
    "recall": simulated_users.recall,
    "trust": simulated_users.trust,
    "choosing": simulated_users.choosing,
    "anchors": anchors.on_test_rows,
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    for part in parser.parse_args().only:
        print_table(part, _PARTS[part]())


if __name__ == "__main__":
    main()
