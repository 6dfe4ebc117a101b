from tests.worker.bench import bench, lone_bench, server  # noqa: F401
