"""Reports: the store's records as a `Report`, that as a `Document`, and that as HTML or PDF."""
