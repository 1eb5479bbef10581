keys = {f'stage.{i}': n for i, n in enumerate((2, 3), 1) for _ in 'ab' if n}
both = {**keys, 7: dict(zip('xy', [0] * 2), z=tuple(k for k in keys))}
items = [*both.items()][::-1]
items[1:] = list(both.values()); items.insert(0, both.pop(7)); del items[::3]
for name in both.keys():
    if name.startswith('x'):
        continue
    elif both.setdefault(name, 0) > 2: break
    else:
        items.append(str({name: (1.0, )}))
assert items.count(2) == 1, \
    'a message'
