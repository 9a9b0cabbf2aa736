from buckets import bucket, minio, proxy  # noqa: F401  (fixtures for every test here)
