"""Face encoders: model files, the runtimes that execute them, and embeddings made elsewhere."""
