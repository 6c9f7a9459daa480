"""One question a file. The store and the views know a check only by what it returns."""
