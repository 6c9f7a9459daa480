"""python -m benchmarks.papers [--only PART ...]"""

from benchmarks.papers import anchors, simulated_users
from benchmarks.printing import print_parts

_PARTS = {
    "recall": simulated_users.recall,
    "trust": simulated_users.trust,
    "choosing": simulated_users.choosing,
    "anchors": anchors.on_test_rows,
}


if __name__ == "__main__":
    print_parts(_PARTS)
