"""A docstring."""
a = 'it\'s' "\t\x41\101\u00e9\U0001f600" r'\d' '''two
lines'''
b = f'{a[:2]!r:>8}{1 / 3:.{2}f}{{}}' '{' + '%s %03d%% %.1e' % ([1], 7, .5)
c = '{} {n:+d}'.format(None, n=4).upper().split(' ', 1)
d = '{{fileBasenameNoExtension}}/{{$KEEL_UNSET:x}}/${HOME}'[:-7], {{'$KEEL_UNSET:80'}}
e = '-'.join(' a,b '.strip().replace(',', ' ').split()), a.endswith(('s', 'x'))
