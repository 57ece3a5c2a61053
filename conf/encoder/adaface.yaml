# AdaFace IR-101: export it (docs/encoders.md) and set encoder.path.
name: adaface
channel_order: bgr  # The original release. CVLface's weights take rgb.
mean: 127.5
std: 127.5
