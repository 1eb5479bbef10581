a, (b, *c) = 0x1f, [1_000, 5e-4, .5, 0o7, 0b11]
d = -2**2 + 7 // -2 - 7 % -3 * 2.5 // 1, round(2.675, 2), int('12') / float('8')
e: bool = 0 < a <= 31 != b and not c or a is None
f = max(c) if 3 not in c else min(1, abs(-2)), sum(range(9, 0, -2)), pow(2, -1)
g = h = sorted(reversed(c), reverse=True); h += [any(c), all(c), len(c)]
