"""Tables as people and programs save them: manifests, pair lists, scores and subsets."""
