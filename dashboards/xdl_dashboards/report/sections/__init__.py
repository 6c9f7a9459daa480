"""Each file words some sections of a report, as blocks."""
