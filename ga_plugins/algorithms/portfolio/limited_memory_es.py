"""`lm-ma-es`: an evolution strategy for hundreds to thousands of reals."""

from ga_plugins.algorithms.portfolio.cma_es import RestartingCMA


class LimitedMemoryES(RestartingCMA):
    """An evolution strategy that learns a few directions and a scale for each gene.

    It is what `cma:restarts=ipop` uses above 100 genes, here for any count of genes.
    """

    name = "lm-ma-es"
    max_full_covariance_dimension = 0
    initial_sample_size = 16

    def __init__(self) -> None:
        super().__init__()
