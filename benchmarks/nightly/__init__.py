"""`segments`, `performance`, `drift` and costs on models of texts and images."""
