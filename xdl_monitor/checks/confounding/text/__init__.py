"""xGEM for texts. The traffic's own words take the place of a generator."""
