"""xGEM (Joshi, Koyejo, Kim and Ghosh, 2018): exemplars just across the decision boundary."""
