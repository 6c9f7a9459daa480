"""Shows results in a notebook: a short selection of the report's blocks, in styles of their own."""
