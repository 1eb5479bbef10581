from torch.optim import SGD
size = (32, 24)
steps = [dict(type='A'), dict(type='B', scale=0.5)]
model = dict(type='Net', head=dict(classes=3, loss=dict(type='L1')), neck=None, steps=steps)
optimizer = dict(type=SGD, groups={0: 'a'})
