"""The confounding check's options, and the loading of the ONNX files that they may name."""

from dataclasses import dataclass, field
from typing import Self

from pydantic import Field, FiniteFloat, model_validator

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.config import Location, Names, Section, Settings
from xdl_monitor.data.names import Vocabulary
from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.supplied_models import SuppliedGenerator, SuppliedOracle, errors_under_key
from xdl_monitor.results import Artefact

MIN_EXEMPLARS = 20
"""The fewest exemplars from which a rate is estimated."""
_STRONG_MARGIN = 0.2
_KEY = "checks.confounding"


class OracleFile(Section):
    """An ONNX classifier that reads a protected attribute from the model's inputs."""

    path: Location
    """The ONNX file."""
    classes: Names | None = Field(None, min_length=2)
    """The attribute's groups, in output order, unless the file names them."""


class ConfoundingOptions(Section):
    """Options of the `confounding` check."""

    threshold: float = Field(0.1, gt=0, lt=1)
    """A directional measure that is certainly above this is flagged. Otherwise, one that is
    certainly less than 0.2 above this passes.
    """
    band: tuple[FiniteFloat, FiniteFloat] | None = None
    """For a regression, the two values that an exemplar must cross, such as those at which you act.
    By default, about the middle tenth of the model's values.
    """
    max_direct_flip_rate: float = Field(0.01, ge=0, le=1)
    """The share of decisions that a protected attribute may change when it is itself a
    model input.
    """
    min_oracle_accuracy: float | None = Field(None, gt=0.5, lt=1)
    """A balanced accuracy under which the oracle gives no verdict: the xGEM paper's tau."""
    recalibrate: bool = False
    """Whether the oracle is recalibrated to equalised odds, for the paper's metric."""
    exemplars: int = Field(1000, ge=4 * MIN_EXEMPLARS)
    """The most rows that exemplars are searched from, with two classes and two groups. With more of
    either, up to four times as many are used.
    """
    generators: int = Field(5, ge=3, le=20)
    """The number of VAEs that are fitted. Fewer give much wider intervals."""
    oracles: dict[str, OracleFile] = Field(default_factory=dict)
    """Your own oracles: for each attribute, a `path` and its `classes`.
    See docs/fairness.md#your-own-oracle-or-generator.
    """
    encoder: Location | None = None
    """An ONNX encoder that, with `decoder`, replaces the fitted VAEs."""
    decoder: Location | None = None
    """The ONNX decoder that goes with `encoder`."""

    @property
    def strong(self) -> float:
        """The directional measure from which a lean is strong."""
        return self.threshold + _STRONG_MARGIN

    @model_validator(mode="after")
    def _require_encoder_with_decoder(self) -> Self:
        if (self.encoder is None) != (self.decoder is None):
            raise ValueError("needs both an encoder and a decoder, or neither")
        return self


@dataclass(frozen=True)
class SuppliedModels:
    """The oracles and the generator that the user supplied, in place of fitted ones."""

    oracles: dict[str, SuppliedOracle] = field(default_factory=dict)
    generator: SuppliedGenerator | None = None

    @classmethod
    def load(cls, options: ConfoundingOptions, settings: Settings, traffic: Cohort) -> Self:
        """Load each file and try it on the traffic. Raise `InputError` if one does not suit."""
        model, inputs = traffic.space.model, traffic.space.inputs
        protected = attributes(traffic.sample, settings.policy)
        groups = {attribute.name: attribute.values for attribute in protected}
        oracles, generator = {}, None
        for name, file in options.oracles.items():
            with errors_under_key(f"{_KEY}.oracles.{name}"):
                oracles[name] = SuppliedOracle(file.path, file.classes, settings, model, inputs)
                known, values = oracles[name].classes, groups.get(name, ())
                if values and not any(map(Vocabulary(known).match, values)):
                    raise InputError(
                        f"Its classes are {listing(known)}, but the traffic has others. Name them "
                        "alike in classes.",
                        detail=f"The traffic has {listing(values)}.",
                    )
        if options.encoder and options.decoder:
            with errors_under_key(f"{_KEY}.encoder or decoder"):
                files = options.encoder, options.decoder
                generator = SuppliedGenerator(*files, settings, model, inputs)
        return cls(oracles, generator)

    def artefacts(self) -> list[Artefact]:
        files = [("oracle", name, oracle.sha256) for name, oracle in self.oracles.items()]
        if self.generator:
            files.append(("encoder", "model", self.generator.encoder_sha256))
            files.append(("decoder", "model", self.generator.decoder_sha256))
        return [
            Artefact(role=role, subject=subject, origin="supplied", sha256=sha256)
            for role, subject, sha256 in files
        ]
