"""Works out what a model's output means, from its answers on real rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from xdl_monitor.config import Settings
from xdl_monitor.data.names import Vocabulary
from xdl_monitor.data.sample import Column
from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.outputs.kind import count_outcomes, kind_of_output, targets_in_columns
from xdl_monitor.models.outputs.label_classes import learn_classes
from xdl_monitor.models.outputs.label_codes import labels_of
from xdl_monitor.models.outputs.label_output import classes_from_labels, reconcile_with_labels
from xdl_monitor.models.outputs.spec import OutputKind, OutputSpec, RawOutput
from xdl_monitor.models.outputs.targets import choose_target, numbered
from xdl_monitor.models.outputs.task import Classification, Labelling, Regression


def read_output(
    output: RawOutput, outcomes: Column | None, settings: Settings, others: Sequence[RawOutput] = ()
) -> OutputSpec:
    """Decide the output's target, kind and classes, or raise an error that names the setting.

    `others` are the outputs for further samples, which may hold labels that this one lacks.
    """
    counts = count_outcomes(outcomes, settings)
    target, column = output.target, None
    every = RawOutput.concatenate([output, *others])
    if names := targets_in_columns(output, counts, settings):
        column = choose_target(names, settings)
        target = names[column]
        output, every = (replace(raw, values=raw.values[:, [column]]) for raw in (output, every))
    kind = kind_of_output(output, counts, settings)
    if kind == "value":
        spec = _spec_of_value(output, settings)
    elif kind == "labels":
        spec = _spec_of_labels(every, counts, settings)
    else:
        spec = _spec_of_scores(output, kind, settings, has_outcomes=outcomes is not None)
    outcome = target or settings.labels.column or settings.traffic.label
    spellings = _spellings(spec, counts)
    return replace(spec, target=target, column=column, outcome=outcome, spellings=spellings)


def _spellings(spec: OutputSpec, outcomes: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Pair classes 0 and 1 with the words that the outcomes have for them, such as No and Yes."""
    if sorted(spec.classes) != ["0", "1"]:
        return ()
    classes = Vocabulary(spec.classes)
    words = (word for word in sorted(outcomes, reverse=True) if word.isalpha())
    return tuple({name: word for word in words if (name := classes.match(word))}.items())


def _spec_of_value(output: RawOutput, settings: Settings) -> OutputSpec:
    if settings.model.classes or settings.model.threshold:
        raise InputError(
            "The model outputs a value, so model.classes and model.threshold do not apply. "
            'Remove them, or set model.output to "logits" or "probabilities".'
        )
    return OutputSpec("value", Regression.of(output.values, settings.anchors.band))


def _spec_of_labels(output: RawOutput, outcomes: dict[str, int], settings: Settings) -> OutputSpec:
    if settings.model.threshold is not None:
        raise InputError("The model gives only labels, so it has no model.threshold. Remove that.")
    given = settings.model.classes
    if output.classes and given:
        _require_same_order(output.classes, given)
    answers = labels_of(output.values, [*output.coded_labels, *set(output.labels or ())])
    classes, own = learn_classes(answers, output.classes, given, outcomes)
    return OutputSpec("labels", Labelling(classes), classes, own)


def _spec_of_scores(
    output: RawOutput, kind: OutputKind, settings: Settings, *, has_outcomes: bool
) -> OutputSpec:
    model = settings.model
    output = replace(output, classes=output.classes or classes_from_labels(output))
    classes = _class_names(output, model.classes)
    if model.threshold is not None and (len(classes) != 2 or kind == "scores"):
        raise InputError(
            f"model.threshold is for two classes with probabilities, and this model has {kind} "
            f"for {len(classes)}. Remove it."
        )
    spec = OutputSpec(kind, Classification(classes, model.threshold), classes, output.classes or ())
    if kind == "scores":
        warning = "The model gives scores, so its probabilities here only rank the rows."
        spec = replace(spec, warnings=(warning,))
    is_unconfirmed = not (output.likely_kind or output.classes or model.classes or has_outcomes)
    if kind == "logits" and model.output == "auto" and is_unconfirmed:
        warning = (
            "The output was taken to be logits of classes. Confirm that in model.output or, if "
            "each number is a label or value of its own, pick one with model.output_name."
        )
        spec = replace(spec, warnings=(warning,))
    if model.threshold:
        return spec
    return reconcile_with_labels(spec, output, is_chosen=model.output != "auto")


def _class_names(output: RawOutput, given: tuple[str, ...] | None) -> tuple[str, ...]:
    width, native = max(2, output.values.shape[1]), output.classes
    if native is not None and len(native) != width:
        raise InputError(
            f"The model has {len(native)} classes, but outputs {width} scores. Export it with one "
            'score a class; for an SVC, with decision_function_shape="ovr" or probabilities.'
        )
    if given is not None and len(given) != width:
        raise InputError(
            f"model.classes names {len(given)} classes, but the model's output has {width}."
        )
    if native and given:
        _require_same_order(native, given)
    return given or native or numbered(width)


def _require_same_order(native: Sequence[str], given: Sequence[str]) -> None:
    if any(name in native and native.index(name) != index for index, name in enumerate(given)):
        raise InputError(
            f"model.classes is in another order than the model's own: {listing(native)}. "
            "Remove the setting, or follow that order."
        )
