import torch
import torch.nn as nn
from mmdet.models import (FPN, ResNet as Backbone,)
from mmengine.model import ConstantInit; from mine.nets import Head
norm = dict(type=nn.BatchNorm2d)
net_type = Backbone
model = dict(backbone=dict(type=net_type, norm_cfg=norm), head=dict(type=Head),
             necks=[dict(type=kind, init_cfg=dict(type=ConstantInit)) for kind in (FPN, Head)])
optim_wrapper = dict(optimizer=dict(type=torch.optim.AdamW))
