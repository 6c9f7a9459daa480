"""Times xdl-monitor beside lime, anchor-exp and alibi. Run it with `make bench`."""
