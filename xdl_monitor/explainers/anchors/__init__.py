"""Anchors (Ribeiro, Singh and Guestrin, 2018): rules under which the model's answer holds."""

from xdl_monitor.explainers.anchors.rule_book import Anchors, find_anchors

__all__ = ["Anchors", "find_anchors"]
