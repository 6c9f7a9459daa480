"""python -m benchmarks.picks [--seeds 200 201 202] [--data rt_polarity reviews_dvd]

Measures how far the picks of default audits of texts agree between seeds. The seed orders the
sample and draws the perturbations. Where the window outnumbers the sample, it also draws the rows.
"""

import argparse
from itertools import product

from benchmarks.detection.texts import Trial
from benchmarks.speed.quality import stability
from xdl_monitor import assess


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[200, 201, 202])
    parser.add_argument("--data", nargs="+", default=["rt_polarity", "reviews_dvd"])
    arguments = parser.parse_args()
    print("| Data set | Sampled | Features | Mean | Least | By single words |")
    print("|---" * 6 + "|")
    for data, share in product(arguments.data, (1, 0.5)):
        trial = Trial(data, "linear", arguments.seeds[0])
        train, traffic = trial.split()
        model, picked = trial.train(train), []
        sample = int(share * len(traffic))
        for seed in arguments.seeds:
            settings = {
                "seed": seed,
                "traffic": {"kind": "text", "sample": sample},
                "anchors": {"rows": 0},
                "checks": {"only": []},
            }
            picks = assess(model, traffic[["text"]], settings).picked_explanations()
            picked.append({w.feature: w.concept or w.feature for p in picks for w in p.weights})
        figures = " | ".join(f"{figure:.2f}" for figure in stability(picked).values())
        print(f"| {data} | {sample:,} of {len(traffic):,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
