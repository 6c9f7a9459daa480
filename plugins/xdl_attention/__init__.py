"""May a model's attention be shown as its explanation? And explainers that learn.

Audits find the `attention` check and the `joint` explainer through their entry points. The
functions here train small networks on texts and a model's predictions for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdl_attention.learning.game import JointExplainer, train_explainer
    from xdl_attention.learning.stand_in import StandIn, train_stand_in
    from xdl_attention.learning.training_tests import run_training_tests

__all__ = ["JointExplainer", "StandIn", "run_training_tests", "train_explainer", "train_stand_in"]

_MODULE_OF = {
    "JointExplainer": "game",
    "StandIn": "stand_in",
    "run_training_tests": "training_tests",
    "train_explainer": "game",
    "train_stand_in": "stand_in",
}


def __getattr__(name: str) -> object:
    # Every audit loads this package, and most have no use for torch.
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.learning.{_MODULE_OF[name]}"), name)
