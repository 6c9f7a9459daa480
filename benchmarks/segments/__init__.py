"""Measures the segments check on real tables and calendars, beside the sliceline package."""
