"""python -m benchmarks.faithfulness [--only PART ...]"""

from benchmarks.faithfulness import explainers, pointing, trees
from benchmarks.printing import print_parts

_PARTS = {
    "messages": explainers.messages,
    "shuffled": explainers.shuffled,
    "time": explainers.share_of_time,
    "trees": trees.on_mnist,
    "pointing": pointing.on_squad,
}

if __name__ == "__main__":
    print_parts(_PARTS)
