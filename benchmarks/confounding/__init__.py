"""How often the confounding check flags models that are, and are not, biased."""
