"""The experiments of the LIME and Anchors papers."""
