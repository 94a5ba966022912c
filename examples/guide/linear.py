"""The layer that several of the guide's programs share."""

import abele


class Linear(abele.Module):
    """x @ w + b, where the weights are inputs of the graph that it builds."""

    def build(self, x: abele.Tensor, out_features: int) -> abele.Tensor:
        self.w = abele.graph_input((x.shape[-1], out_features), x.dtype, "w")
        self.b = abele.graph_input((out_features,), x.dtype, "b")
        return x @ self.w + self.b
