"""The `attention` check, which runs the tests in `checking` and gathers their measures."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from xdl_attention.checking.heat_maps import heat_maps
from xdl_attention.checking.leave_one_out import leave_one_out, tau
from xdl_attention.checking.options import KEY, Options, torch_source
from xdl_attention.checking.token_weights import ATTENTION, WeightedText, read_token_weights
from xdl_attention.checking.verdict import GLOSSARY, outcome
from xdl_monitor.extension import (
    Check,
    Cohort,
    Context,
    InputError,
    Measure,
    Outcome,
    Settings,
    at_least,
    communication,
    mean_measure,
    stream,
)

_MIN_ROWS = 100
# Swapping a text's attention takes 9 forward passes and the adversary's search 20, so only some
# of the texts get each.
_SWAPPED_SHARE, _SEARCHED_SHARE = 0.25, 0.03
_MIN_SWAPPED, _MIN_SEARCHED = 100, 10


class Attention(Check[Options]):
    """Tests whether a text model's attention points at the words that decide its output."""

    name = "attention"
    question = "May the model's attention be shown as its explanation?"
    glossary = GLOSSARY
    alarm_share = 0.02
    kinds = ("text",)
    reads_reliance = False
    Options = Options

    def prepared(self, settings: Settings, traffic: Cohort) -> Self:
        options, outputs = self.options, traffic.space.outputs
        if options.output not in (*outputs, ATTENTION):
            raise InputError(
                f"{KEY}.output: the model has no output named {options.output!r}. It has "
                f"{', '.join(map(repr, outputs)) or 'none with a name'}."
            )
        if options.model is not None:
            torch_source(options.model, settings)
            if traffic.space.scores.shape[1] == 1:
                raise InputError(f"{KEY}.model is for classifiers, and this model gives a value.")
        return self

    def run(self, context: Context) -> Outcome:
        options, space = self.options, context.space
        if options.output not in space.outputs and options.model is None:
            return Outcome.not_applicable(f"a model with no output named attention ({KEY}.output)")
        rows = min(options.rows, max(_MIN_ROWS, space.query_limit // 8))
        if not (texts := read_token_weights(space, rows, options)):
            return Outcome.not_applicable("a model that takes no token ids")
        rng = stream(context.settings.seed, self.name)
        torch_measures, remark = self._test_torch_model(context, texts, rng)
        erasures = leave_one_out(space, texts, rng)
        wins, taus = np.array([(result.win_share, result.tau) for result in erasures]).T
        methods = texts[0].weights
        rankings = {method: [text.ranking(method) for text in texts] for method in methods}
        rates, chart = communication(context, rankings)
        win_rate = mean_measure(context, "top_word_wins", wins, are_shares=True)
        measures = [
            at_least(options.min_wins, win_rate),
            mean_measure(context, "kendall_tau", taus, "leave-one-out"),
            *torch_measures,
            *_non_word_measures(context, texts),
            *(rate for method_rates in rates.values() for rate in method_rates),
        ]
        return outcome(measures, [*heat_maps(context, texts, erasures), *chart], remark)

    def _test_torch_model(
        self, context: Context, texts: Sequence[WeightedText], rng: np.random.Generator
    ) -> tuple[list[Measure], str]:
        """Return the measures that need the torch model, and a sentence on what was tested."""
        if self.options.model is None:
            return [], f"With {KEY}.model, other weights would be tried in its place too."
        from xdl_attention.checking.torch_tests import TorchTests  # torch is slow to import

        source = torch_source(self.options.model, context.settings)
        tests = TorchTests(source, texts, context.space.scores, self.options)
        tests.add_weights()
        taus = [
            tau(*(text.by_part(method)[text.alignment.seen] for method in (ATTENTION, "gradient")))
            for text in texts
        ]
        permuted, uniform = tests.swap_attention(
            max(_MIN_SWAPPED, int(_SWAPPED_SHARE * len(texts))), rng
        )
        divergences = tests.adversarial_jsd(
            max(_MIN_SEARCHED, round(_SEARCHED_SHARE * len(texts))), rng
        )
        permuted_tvd = mean_measure(context, "permuted_tvd", permuted, are_shares=True)
        return [
            mean_measure(context, "kendall_tau", np.array(taus), "gradient"),
            at_least(self.options.min_tvd, permuted_tvd),
            mean_measure(context, "uniform_tvd", uniform, are_shares=True),
            mean_measure(context, "adversarial_jsd", divergences),
        ], f"This is of layer {tests.layer}, counting from 0."


def _non_word_measures(context: Context, texts: Sequence[WeightedText]) -> Iterator[Measure]:
    methods = [method for method in (ATTENTION, "norm") if method in texts[0].weights]
    for index, name in enumerate(("special_token_share", "punctuation_share")):
        for method in methods:
            shares = np.array([text.non_word_shares(method)[index] for text in texts])
            yield mean_measure(context, name, shares, method, are_shares=True)
