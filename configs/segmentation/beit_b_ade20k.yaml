# BEiT-B under UPerNet on ADE20K: 160,000 steps of 16 crops.
_base_: [../_base_/beit_upernet.yaml, ../_base_/ade20k.yaml]

scale: [2560, 640]
crop: [640, 640]
window_stride: [426, 426]
steps: 160000
interval: 16000

# The file that BEiT's authors publish, as it is or converted for MMSegmentation.
model: {pretrained: pretrain/beit_base_patch16_224_pt22k_ft22k.pth}
train_dataloader: {batch_size: 2}
