# The ORL faces with simulated bursts, from data_manifests/sample.
name: sample
