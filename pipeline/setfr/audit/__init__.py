"""Finding copies, strangers and people under two ids, from embeddings and, where there are any, pixels."""
