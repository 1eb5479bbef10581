from mmengine.config import read_base
size = (1, )
with read_base():
    from .lazy_base import *
    from .lazy_base import model as other, optimizer as second
size += (2, )
head = model.head
model.update(dict(head=dict(a=1)), head=dict(loss=dict(weight=2)))
model.merge(dict(head=dict(loss=dict(_delete_=True, type=SGD)), neck=dict(_delete_=True, k=1)))
head.classes += 1
steps[1].scale *= 2
steps.append(dict(type='C'))
second.groups[0] += 'b'
del other.type, optimizer
