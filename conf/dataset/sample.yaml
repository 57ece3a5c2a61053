# The ORL faces with simulated bursts, which come with the package. A built demonstration, and no evidence.
name: sample
