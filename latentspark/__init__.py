"""Spark jobs that find the few hidden structures behind huge graphs."""

from latentspark.lazy import exports

__version__ = "0.1.0"

__all__, __getattr__ = exports(
    __name__,
    {
        "InputError": "errors",
        "Result": "io.result",
        "learn_trajectory": "trajectory.job",
        "learn_factors": "factors.job",
        "infer_network": "networks.job",
        "learn_tensor_factors": "tensors.job",
        "learn_motifs": "motifs.job",
        "load": "io.result",
        "scan_transfers": "scan.job",
        "start_session": "engine.session",
    },
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
