"""The four tests of Wiegreffe and Pinter. They are fitted to the labels here, as theirs were."""

from collections.abc import Iterator

from benchmarks.attention import reviews
from benchmarks.printing import Row
from xdl_attention import run_training_tests


def tests() -> Iterator[Row]:
    for name, row in run_training_tests(*reviews.shuffled()).iterrows():
        accuracy, tvd, jsd = (f"{value:.3f}" for value in row)
        yield {"Model": name, "Accuracy": accuracy, "TVD": tvd, "JSD": jsd}
