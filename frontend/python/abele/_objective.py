"""What a model makes of a batch."""

from collections.abc import Callable, Mapping

from abele._core import Tensor, _at_caller

Objective = Callable[..., Tensor | Mapping[str, Tensor]]


def flat_objective(op: str, objective: Objective) -> Callable[[list[Tensor]], dict[str, Tensor]]:
    """Return a function of the batch as a list, which always gives figures by name."""
    if not callable(objective):
        problem = f"the objective must be a function, not {type(objective).__name__}"
        raise TypeError(_at_caller(f"{op}: {problem}"))

    def figures_of(batch: list[Tensor]) -> dict[str, Tensor]:
        result = objective(*batch)
        figures = dict(result) if isinstance(result, Mapping) else {"loss": result}
        for name, figure in figures.items():
            if not isinstance(name, str) or not isinstance(figure, Tensor):
                problem = f"{name!r} is a {type(figure).__name__}"
                wanted = "a Tensor, or a dict of them by name"
                raise TypeError(_at_caller(f"{op}: the objective must give {wanted}; {problem}"))
        return figures

    return figures_of
