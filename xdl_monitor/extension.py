"""What another package needs to add a check, an explainer, a back end or a source.

See docs/extending.md.
"""

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.faithfulness.communication import CSR, STOP_WORDS, communication
from xdl_monitor.checks.shared.means import at_least, mean_measure
from xdl_monitor.config import Section, Settings
from xdl_monitor.data.names import match_columns
from xdl_monitor.data.sample import Floats, Inputs, Ints
from xdl_monitor.errors import InputError
from xdl_monitor.explainers.base import Explainer, LocalModel
from xdl_monitor.explainers.descent import descend
from xdl_monitor.models.backends.base import FileBackend
from xdl_monitor.models.signature import InputSpec, Signature
from xdl_monitor.models.tensors.tokens import Tokens
from xdl_monitor.perturbation.space import Space, Text
from xdl_monitor.results import (
    Evidence,
    Impact,
    Line,
    Measure,
    Passage,
    SeriesEvidence,
    Stretch,
    TableEvidence,
    TextEvidence,
)
from xdl_monitor.seeds import stream
from xdl_monitor.traffic.source import Batch, TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

__all__ = [
    "CSR",
    "STOP_WORDS",
    "Batch",
    "Check",
    "Cohort",
    "Context",
    "Evidence",
    "Explainer",
    "FileBackend",
    "Flag",
    "Floats",
    "Impact",
    "InputError",
    "InputSpec",
    "Inputs",
    "Ints",
    "Line",
    "LocalModel",
    "Measure",
    "Outcome",
    "Passage",
    "Section",
    "SeriesEvidence",
    "Settings",
    "Signature",
    "SourceSpec",
    "Space",
    "Stretch",
    "TableEvidence",
    "Text",
    "TextEvidence",
    "Tokens",
    "TrafficSource",
    "at_least",
    "communication",
    "descend",
    "match_columns",
    "mean_measure",
    "stream",
]
