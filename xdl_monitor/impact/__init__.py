"""What a finding about a feature costs, and what retraining or a stopgap would win back."""
