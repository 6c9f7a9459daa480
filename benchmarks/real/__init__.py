"""How often findings are right, on real tables and calendars with the models that people fit."""
