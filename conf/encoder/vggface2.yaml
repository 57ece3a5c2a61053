# VGGFace2's SENet-50: export it at size 224 (docs/encoders.md) and set encoder.path.
name: vggface2
crop: grown_box
size: 224
channel_order: rgb  # For a port that takes BGR, set encoder.channel_order=bgr. The mean is then reversed for you.
mean: [131.0912, 103.8827, 91.4953]
std: 1
