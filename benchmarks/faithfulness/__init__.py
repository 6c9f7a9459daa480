"""Whether explanations and summaries are faithful, on public data."""
