"""Do groups get a favourable decision, and a right one, equally often?"""

from xdl_monitor.checks.disparity.check import Disparity

__all__ = ["Disparity"]
