#include "models/ops/sparse/sparse_convolution.h"
#include "models/ops/sparse/voxels.h"
#include "tests/models/numerics.h"

namespace keel {
namespace {

class SparseKernels : public OnEachDevice {
 protected:
  Zyx draw(std::int64_t least, std::int64_t most) {
    Zyx sides{};
    for (std::int64_t& side : sides) side = least + random.below(most - least + 1);
    return sides;
  }

  Sites some_sites(const Zyx& grid, std::int64_t count) {
    std::vector<Sites::Cell> cells(count);
    for (auto& [cloud, place] : cells) {
      cloud = random.below(2);
      place = {random.below(grid[0]), random.below(grid[1]), random.below(grid[2])};
    }
    return {grid, cells};
  }

  // Each site's row in a dense [2 * z * y * x, C].
  static at::Tensor dense_rows(const Sites& sites) {
    const auto [depth, height, width] = sites.grid();
    std::vector<std::int64_t> rows(sites.size());
    for (std::int64_t i = 0; i < sites.size(); ++i) {
      const auto [cloud, place] = sites[i];
      rows[i] = ((cloud * depth + place[0]) * height + place[1]) * width + place[2];
    }
    return at::tensor(rows);
  }

  // At every cell of the output, as rows.
  static at::Tensor convolve_densely(const Sites& sites, const at::Tensor& features,
                                     const at::Tensor& weight, const SparseKernel& kernel) {
    const auto [depth, height, width] = sites.grid();
    const at::Tensor volume = features.new_zeros({2 * depth * height * width, features.size(1)})
                                  .index_copy(0, dense_rows(sites), features)
                                  .view({2, depth, height, width, -1});
    return at::conv3d(volume.movedim(4, 1), weight.permute({4, 3, 0, 1, 2}), {}, kernel.stride,
                      kernel.padding)
        .movedim(1, 4)
        .flatten(0, 3);
  }
};

TEST_P(SparseKernels, ConvolutionEqualsDenseConvolutionOnTheActiveSites) {
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    const bool is_submanifold = trial % 2 == 0;
    const SparseKernel kernel =
        is_submanifold ? SparseKernel{} : SparseKernel{draw(1, 3), draw(1, 3), draw(0, 1)};
    const Sites sites = some_sites(draw(3, 7), trial % 10 < 2 ? 0 : random.below(80));
    const Sites outputs = is_submanifold ? sites : sites.reached_by(kernel);
    const auto [depth, height, width] = kernel.size;
    if (!is_submanifold) {
      const at::Tensor reached =
          convolve_densely(sites, at::ones({sites.size(), 1}, at::kDouble),
                           at::ones({depth, height, width, 1, 1}, at::kDouble), kernel);
      ASSERT_TRUE(dense_rows(outputs).equal(reached.flatten().gt(0.5).nonzero().flatten()));
    }

    const c10::ScalarType dtype = trial % 4 < 2 ? at::kDouble : at::kFloat;
    const std::int64_t in = 1 + random.below(5);
    const std::int64_t out = 1 + random.below(5);
    const Tensors inputs{noise({sites.size(), in}, random, dtype),
                         noise({depth, height, width, in, out}, random, dtype)};
    const IndexPairs pairs = sites.pair_with(outputs, kernel);
    const auto sparse = [&](const Tensors& x) {
      return Tensors{
          sparse_convolution(there(x[0]), there(x[1]), {there(pairs.rows), pairs.counts})};
    };
    const auto dense = [&](const Tensors& x) {
      return Tensors{
          convolve_densely(sites, x[0], x[1], kernel).index_select(0, dense_rows(outputs))};
    };
    const at::Tensor weights = noise({outputs.size(), out}, random, dtype);
    expect_close(with_gradients(sparse, inputs, weights, false),
                 with_gradients(dense, inputs, weights, true), dtype);
  }
}

TEST_P(SparseKernels, PoolingEqualsALoopOverTheVoxels) {
  for (int trial = 0; trial < 40; ++trial) {
    const Pooling pooling = trial % 2 == 0 ? Pooling::mean : Pooling::max;
    const std::int64_t count = 1 + random.below(9);
    const at::Tensor voxels = at::cat({integers(0, count, {random.below(30)}), at::arange(count)});
    const Tensors inputs{noise({voxels.size(0), 1 + random.below(20)}, random, at::kDouble)};
    const auto pooled = [&](const Tensors& x) {
      return Tensors{pool_voxels(there(x[0]), there(voxels), count, pooling)};
    };
    const auto looped = [&](const Tensors& x) {
      Tensors rows;
      for (std::int64_t voxel = 0; voxel < count; ++voxel) {
        const at::Tensor own = x[0].index({voxels == voxel});
        rows.push_back(pooling == Pooling::max ? own.amax(0) : own.mean(0));
      }
      return Tensors{at::stack(rows)};
    };
    const at::Tensor weights = noise({count, inputs[0].size(1)}, random, at::kDouble);
    expect_close(with_gradients(pooled, inputs, weights, false),
                 with_gradients(looped, inputs, weights, true), at::kDouble);
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, SparseKernels, testing::Values(at::kCPU, at::kCUDA), device_name);

TEST(Voxels, OnlyFinitePointsInTheGridAreKept) {
  const VoxelGrid grid{{0, -40, -3}, {70.4, 40, 1}, {0.05, 0.05, 0.1}};
  EXPECT_EQ(grid.shape(), (Zyx{40, 1600, 1408}));
  const std::vector<float> values{
      70.39F, 39.99F, 0.99F, 1, /**/ 0,      -40, -3,        2, /**/ 0.01F, -39.99F, -2.99F, 3,
      70.4F,  0,      0,     4, /**/ -0.01F, 0,   0,         5, /**/ 1,     3e38F,   0,      6,
      NAN,    0,      0,     7, /**/ 1,      0,   -INFINITY, 8, /**/ 1,     0,       0,      NAN};
  const Tensors clouds{at::empty({0, 4}), at::tensor(values).view({-1, 4})};
  const Voxelized result = voxelize(clouds, grid, grid.shape());
  EXPECT_TRUE(result.points.equal(clouds[1].narrow(0, 0, 3)));
  EXPECT_TRUE(result.clouds.equal(at::tensor({1L, 1L, 1L})));
  EXPECT_TRUE(result.voxels.equal(at::tensor({1L, 0L, 0L})));
  EXPECT_EQ(result.sites[1].place, (Zyx{39, 1599, 1407}));
  EXPECT_EQ(voxelize(std::span(clouds).first(1), grid, grid.shape()).points.sizes(),
            at::IntArrayRef({0, 4}));
}

TEST(Voxels, IndicesOutOfRangeAreRefused) {
  const Zyx grid{2, 2, 2};
  EXPECT_THROW(Sites(grid, {{0, {0, 2, 0}}}), c10::Error);
  EXPECT_THROW(Sites(grid, {{0, {0, 0, -1}}}), c10::Error);
  const Sites sites(grid, {{0, {1, 1, 1}}});
  const at::Tensor weight = at::ones({3, 3, 3, 1, 1});
  EXPECT_THROW(sparse_convolution(at::ones({2, 1}), weight, sites.pair_with(sites, {})),
               c10::Error);
  for (const int side : {0, 1}) {
    const IndexPairs pairs = sites.pair_with(sites, {});
    pairs.rows[side].fill_(1);
    EXPECT_THROW(sparse_convolution(at::ones({1, 1}), weight, pairs), c10::Error);
  }
}

}  // namespace
}  // namespace keel
