# The quickstart's data and schedule, with the plugin's model and hook.
_base_: keel::quickstart.yaml

model: {_delete_: true, type: SmallNet, channels: 24}
custom_hooks:
  - {type: StopWhenGood, metric: accuracy/top1, target: 80}
