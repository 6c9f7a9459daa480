"""Texts: their parts are their distinct words."""

from xdl_monitor.spaces.text.space import TextSpace

__all__ = ["TextSpace"]
