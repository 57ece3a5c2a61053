"""Finding the work that release f41abe7 stored. Its recipes are version 1 of ours.

It named a store after a hash of its own source, a row after its file's path, size and time, and a
training after its plan.
"""

SOURCE = {"detect": "5f9db26adc510ee84306", "extract": "bfba1f1046cf9995ab2e", "train": "5fd5d036bd29a778615b"}
DVC_FILE_SHA256 = "94935fa495c851d841be069c63242d92c4b9a97460b06d5069e9bc391249f146"
