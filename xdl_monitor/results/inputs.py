"""Records of what went into an audit: the model, and the hashes of its samples."""

from typing import Literal

from pydantic import Field

from xdl_monitor.results.record import Record
from xdl_monitor.results.segments import OpenSegment
from xdl_monitor.results.wording import class_label


class ModelInfo(Record):
    """The model that was audited. An audit without traffic runs none, and leaves this empty.

    Attributes
    ----------
    sha256, tokenizer_sha256
        The hashes of the model's file and its tokenizer's. A Python function has none.
    version
        The model's version, if the audit file, the log, a registry or a server names one.
    format
        The form in which it was audited, such as `"ONNX"` or `"LightGBM"`.
    fingerprint
        An endpoint's answers to fixed, made-up rows. Its hash is of these and of its metadata.
    is_retired
        Whether that version had left service by the end of the window.
    device
        The device that ran the model.
    output
        How the model's output was read.
    target
        The label, value or output that was audited, if the model has several.
    classes, features
        The names of its classes and of its input columns.
    outcome, spellings
        The name of what it predicts, if known, and how the outcomes write any numbered class.
    """

    sha256: str | None = None
    tokenizer_sha256: str | None = None
    version: str | None = None
    format: str | None = None
    fingerprint: tuple[float, ...] = ()
    is_retired: bool = False
    device: Literal["cpu", "cuda"] | None = None
    output: Literal["probabilities", "logits", "scores", "labels", "value"] | None = None
    target: str | None = None
    classes: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    outcome: str | None = None
    spellings: dict[str, str] = Field(default_factory=dict)

    def class_label(self, name: str) -> str:
        """Name a class for use in a sentence, such as "default = 1" or “spam”."""
        return class_label(self.spellings.get(name, name), self.outcome)


class InputHashes(Record):
    """What an audit's inputs were, so that a rerun can tell whether they changed.

    Attributes
    ----------
    traffic, labelled, reference, reference_outcomes, larger
        The SHA-256 of each sample. The reference's outcomes are hashed apart from its features.
        `larger` is the sample with more of the window's rows that `confounding` may read.
    watched
        The features that were tested because they had open findings.
    history
        The ids of the earlier audits that it was compared with, oldest first.
    unresolved
        The subjects whose open findings keep this window out of later baselines.
    broken
        Those of them whose finding was of the `inputs` check.
    questioned
        The features that had an open finding of the `leak` check, which weaker evidence keeps open.
    segments
        The segments that had an open finding, which were tested again.
    accepted_drift
        For each feature whose drift a person accepted, the id of the audit that they accepted.
    """

    traffic: str
    labelled: str | None
    reference: str | None
    reference_outcomes: str | None = None
    larger: str | None = None
    watched: tuple[str, ...]
    history: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    questioned: tuple[str, ...] = ()
    segments: tuple[OpenSegment, ...] = ()
    accepted_drift: dict[str, str] = Field(default_factory=dict)
