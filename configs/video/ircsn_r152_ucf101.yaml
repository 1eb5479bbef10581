# The recipe for Kinetics-400 on UCF101's first split, as MMAction2 lists it. Upstream has no such recipe.
_base_: ircsn_r152_kinetics400.yaml

data_root: data/ucf101
train: {list: ucf101_train_split_1_videos.txt, videos: videos}
val: {list: ucf101_val_split_1_videos.txt, videos: videos}
classes: 101
