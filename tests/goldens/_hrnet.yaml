hrnet:
  type: HRNet
  extra:
    stage1: {num_modules: 1, num_branches: 1, block: BOTTLENECK, num_blocks: [2], num_channels: [4]}
    stage2: {num_modules: 1, num_branches: 2, block: BASIC, num_blocks: [1, 1], num_channels: [4, 6]}
    stage3: {num_modules: 2, num_branches: 3, block: BASIC, num_blocks: [1, 2, 1], num_channels: [4, 6, 8]}
    stage4:
      {num_modules: 1, num_branches: 4, block: BASIC, num_blocks: [1, 1, 1, 1], num_channels: [4, 6, 8, 10]}
