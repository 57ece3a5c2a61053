# The ONNX model zoo's R100, trained on cleaned MS1M. It scales its input itself; its batch is fixed at 1.
name: arcface_r100
repository: onnxmodelzoo/arcfaceresnet100-8
file: arcfaceresnet100-8.onnx
mean: 0
std: 1
