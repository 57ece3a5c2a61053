# OpenCV's small 128-d model. Apache-2.0. It scales its input itself.
name: sface
repository: opencv/face_recognition_sface
file: face_recognition_sface_2021dec.onnx
mean: 0
std: 1
