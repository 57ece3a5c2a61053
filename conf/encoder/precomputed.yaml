# Embeddings made elsewhere: set encoder.path to a .npy, .npz or .parquet file, a row per dataset row.
name: precomputed
