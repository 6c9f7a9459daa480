"""What each of the confounding check's measures means."""

GLOSSARY = {
    "directional": "How much more typical of a group rows become when small changes win them a "
    "decision than when such changes lose it: 0 is not at all, and 1 is the whole difference "
    "between the real groups. High is bad, and this decides. Its interval allows for the choice "
    "of rows, and for the fitting of the generators and the oracle.",
    "readability": "How accurately the attribute can be guessed from the model's inputs, for the "
    "group that is easiest to guess. A coin gets 0.5. It is for information.",
    "directional_by_group": "The directional measure for one decision and one group, each against "
    "all others. The attribute's own is the worst of these. High is bad.",
    "direct_flip_rate": "The share of decisions that change when the attribute, which the model "
    "takes as an input, is replaced with other rows' values. High is bad.",
    "paper_metric": "The xGEM paper's metric: the share of exemplars that look like another group "
    "than their row's. An exemplar is a realistic row near a real one, with another decision. It "
    "is for information.",
    "paper_metric_by_group": "The paper's metric for rows of one label, one group, or both. It is "
    "for information.",
    "oracle_accuracy": "The oracle is a classifier that guesses the attribute from the model's "
    "inputs. This is its balanced accuracy on held-out rows, for the group that it reads worst. "
    "Low is bad for the test.",
    "oracle_odds_gap": "The most that the oracle's error rate for a group differs between labels. "
    "0 is equalised odds. High is bad for the test.",
    "oracle_error_rate": "The share of held-out rows of one label and group that the oracle "
    "misreads. High is bad for the test.",
    "recalibrated_accuracy": "The oracle's accuracy once it is recalibrated to equalised odds. "
    "Low is bad for the test.",
    "recalibrated_odds_gap": "The gap in its error rates then. High is bad for the test.",
    "recalibrated_error_rate": "Its error rate for one label and group then. High is bad for the "
    "test.",
    "attribute_agreement": "The generator draws realistic rows. This is the share of rows that "
    "stay typical of their group when it redraws them. Low is bad for the test.",
    "reconstruction_fit": "The share of the rows' variation that redrawing keeps (R²). Low is bad "
    "for the test.",
    "exemplars_found": "The share of searches that reached another decision. Low is bad for the "
    "test.",
    "failed_searches": "How many did not. High is bad for the test.",
    "queries_a_search": "How often the model was asked in a search, on average. It is for "
    "information.",
    "plausible_exemplars": "The share of exemplars whose categories all occur together, two by "
    "two, in the traffic. Only those are shown. Low is bad for the test.",
}
