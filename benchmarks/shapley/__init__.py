"""Our Shapley values beside those of the `shap` package: how close, and how fast."""
