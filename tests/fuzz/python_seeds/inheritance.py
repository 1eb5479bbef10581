_base_ = ['./base.py']
old = _base_.model.copy()
later = {{_base_.model.head}}
_base_.model.head.update(dict(loss=dict(weight=2)))
_base_.steps[1].scale *= 2
extra = dict(type='C')
_base_.model.neck = extra
extra['after'] = True
del _base_.model.type, _base_.steps[0]
size = _base_.size + (3, )
model = dict(neck=dict(_delete_=True, k=_base_.get('k', 1)), size={{ _base_.size }})
both = old.deepcopy() | dict(head=dict(x=1))
