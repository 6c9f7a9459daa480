"""Times whole commands, from start to exit, beside the first release and the lime package."""
