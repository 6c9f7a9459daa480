"""Anchors: if-then rules under which the model's answer holds with high precision.

A rule's *precision* is the share of perturbed rows meeting it that get the same answer. Its
*coverage* is the share of the sample that meets it. `rule_book` runs two searches, and `certify`
tests what they find on fresh draws:

- `cover` seeks a table's rule book, among `boxes` that are rated on a `pool` of rows.
- `search` grows one row's rule by beam search, and `lucb` ranks its candidates with few queries.

Ribeiro, Singh and Guestrin (2018), "Anchors: High-Precision Model-Agnostic Explanations".
"""

from xdl_monitor.explainers.anchors.rule_book import Anchors, find_anchors

__all__ = ["Anchors", "find_anchors"]
