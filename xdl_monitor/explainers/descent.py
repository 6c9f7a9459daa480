"""The training loop that is shared by everything trained in torch."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from xdl_monitor.data.sample import Ints

if TYPE_CHECKING:
    from torch import Tensor


def descend(
    parameters: Iterable["Tensor"],
    loss: Callable[["Tensor", float], "Tensor"],
    batches: Ints,
    rate: float,
    weight_decay: float = 0.0,
) -> None:
    """Minimise a loss with Adam, updating torch parameters in place.

    The learning rate is constant for the first half of the steps, and then falls linearly towards
    zero. Training uses one thread, so the result does not depend on the number of cores.

    Parameters
    ----------
    parameters
        The tensors to train.
    loss
        Called as `loss(rows, progress)`, with a step's batch and the share of steps already done.
    batches
        The row indices of each step's batch, with shape (steps, batch size).
    rate
        The initial learning rate.
    weight_decay
        Adam's L2 penalty.

    Examples
    --------
    >>> values = torch.tensor([1.0, 2.0, 6.0])
    >>> mean = torch.zeros((), requires_grad=True)
    >>> batches = np.tile(np.arange(3), (500, 1))
    >>> descend([mean], lambda rows, _: (values[rows] - mean).square().mean(), batches, rate=0.1)
    >>> round(mean.item(), 2)
    3.0
    """
    import torch  # imported late, as it takes seconds
    from torch.optim.adam import adam

    from xdl_monitor.models.one_thread import one_thread

    # The class `Adam` does the same sums, but imports torch's compiler, which takes seconds more.
    states = [(p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros(())) for p in parameters]
    with torch.no_grad(), one_thread():
        for step, rows in enumerate(torch.from_numpy(batches)):
            progress = step / len(batches)
            for parameter, *_ in states:
                parameter.grad = None
            with torch.enable_grad():
                loss(rows, progress).backward()
            reached = [(p, p.grad, *state) for p, *state in states if p.grad is not None]
            tensors, gradients, means, squares, counts = map(list, zip(*reached, strict=True))
            adam(
                tensors,
                gradients,
                means,
                squares,
                max_exp_avg_sqs=[],
                state_steps=counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate * min(1, 2 * (1 - progress)),
                weight_decay=weight_decay,
                eps=1e-8,
                maximize=False,
            )
