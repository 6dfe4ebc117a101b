from tests.worker.bench import bench, server  # noqa: F401
