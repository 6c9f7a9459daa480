"""The words and numbers that the terminal, alerts, reports, dashboards and notebooks share."""
