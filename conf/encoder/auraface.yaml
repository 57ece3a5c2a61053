# An ArcFace R100 trained on its maker's own data. Apache-2.0.
name: auraface
repository: fal/AuraFace-v1
file: glintr100.onnx
mean: 127.5
std: 127.5
