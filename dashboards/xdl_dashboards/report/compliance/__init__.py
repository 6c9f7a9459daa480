"""The outline of the compliance report on a period, and the sections that only it has."""
