# The quickstart, cut to a few seconds.
_base_: ../quickstart.yaml

epochs: 3
