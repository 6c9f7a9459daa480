"""Views of the whole model that judge nothing."""

from xdl_monitor.summaries.examples import prototypes
from xdl_monitor.summaries.tree import soft_tree

__all__ = ["prototypes", "soft_tree"]
