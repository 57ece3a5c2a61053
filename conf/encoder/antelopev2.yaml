# insightface's R100, trained on Glint360K. Non-commercial research only.
name: antelopev2
archive: https://github.com/deepinsight/insightface/releases/download/model-zoo/antelopev2.zip
file: glintr100.onnx
mean: 127.5
std: 127.5
