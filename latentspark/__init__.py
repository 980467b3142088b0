"""Spark jobs that find the few hidden structures behind huge graphs."""

from latentspark.lazy import exports

__version__ = "0.3.0"

__all__, __getattr__ = exports(
    __name__,
    {
        "InputError": "errors",
        "Result": "io.result",
        "node_features": "features.job",
        "sample_walks": "walks.job",
        "embed_nodes": "embeddings.job",
        "classify_nodes": "classify.job",
        "predict_links": "links.job",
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
