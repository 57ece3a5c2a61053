# Any ONNX encoder: set encoder.path. These are ArcFace's conventions; see docs/encoders.md.
name: onnx
size: 112
channel_order: rgb
mean: 127.5
std: 127.5
