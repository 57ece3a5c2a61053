# insightface's R50, trained on WebFace600K. Non-commercial research only.
name: buffalo_l
archive: https://github.com/deepinsight/insightface/releases/download/model-zoo/buffalo_l.zip
file: w600k_r50.onnx
mean: 127.5
std: 127.5
