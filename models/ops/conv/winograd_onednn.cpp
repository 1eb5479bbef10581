#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/onednn.h"
#include "models/ops/conv/winograd_simd.h"
#include "runtime/core/single_threaded.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

namespace winograd = winograd_simd;

// A layer is narrow up to this many pairs of an input and an output channel. The chunk sizes count
// tiles. These values were the fastest on Zen 5.
constexpr std::int64_t kMostNarrowPairs = 16384;
constexpr std::int64_t kNarrowChunk = 96;
constexpr std::int64_t kWideChunk = 384;

std::byte* bytes_of(const at::Tensor& tensor) { return static_cast<std::byte*>(tensor.data_ptr()); }

// The tiles that cover a batch of maps. Those of a dilated convolution interleave, and their pixels
// lie as far apart as its taps.
class Tiling {
 public:
  explicit Tiling(const ConvRecipe& recipe)
      : side_(winograd::tile_side(recipe.dtype == at::kBFloat16)),
        gap_(recipe.dilation),
        images_(recipe.input[0]),
        height_(recipe.input[2]),
        width_(recipe.input[3]),
        tops_(starts(height_)),
        lefts_(starts(width_)) {}

  std::int64_t count() const { return images_ * std::ssize(tops_) * std::ssize(lefts_); }
  std::int64_t points() const { return (side_ + 2) * (side_ + 2); }

  // Finds the pixels of a tile and of `margin` around it. Pixels beyond the map are at `outside`.
  void locate(std::int64_t tile, std::int64_t margin, std::byte* map, std::int64_t pixel_bytes,
              void* outside, winograd::Cells& cells) const {
    const auto [band, column] = std::div(tile, std::ssize(lefts_));
    const auto [image, row] = std::div(band, std::ssize(tops_));
    void** cell = cells.data();
    for (std::int64_t i = -margin; i < side_ + margin; ++i) {
      const std::int64_t y = tops_[row] + i * gap_;
      const bool has_row = image < images_ && y >= 0 && y < height_;
      for (std::int64_t j = -margin; j < side_ + margin; ++j) {
        const std::int64_t x = lefts_[column] + j * gap_;
        *cell++ = has_row && x >= 0 && x < width_
                      ? map + ((image * height_ + y) * width_ + x) * pixel_bytes
                      : outside;
      }
    }
  }

 private:
  std::vector<std::int64_t> starts(std::int64_t length) const {
    std::vector<std::int64_t> result;
    for (std::int64_t i = 0; i < length; ++i) {
      if (i / gap_ % side_ == 0) result.push_back(i);
    }
    return result;
  }

  std::int64_t side_;
  std::int64_t gap_;
  std::int64_t images_;
  std::int64_t height_;
  std::int64_t width_;
  std::vector<std::int64_t> tops_;
  std::vector<std::int64_t> lefts_;
};

// A matrix for each point: [points, rows, channels]. They lie a little apart, or the cells of one
// square would all compete for the same place in the cache.
at::Tensor allocate_points(std::int64_t points, std::int64_t rows, std::int64_t channels,
                           c10::ScalarType dtype) {
  constexpr std::int64_t kPage = 2048;
  constexpr std::int64_t kOffset = 96;
  const std::int64_t stride = divide_up(rows * channels, kPage) * kPage + kOffset;
  return at::empty_strided({points, rows, channels}, {stride, channels, 1}, dtype);
}

// Calls `visit(row, squares)` for each row of `matrices`, with one side of `squares` set to it.
void for_each_square(const at::Tensor& matrices, winograd::Cells winograd::Squares::* side,
                     bool bf16, const auto& visit) {
  std::byte* first = bytes_of(matrices);
  const std::int64_t points = matrices.size(0);
  const std::int64_t point_bytes = matrices.stride(0) * matrices.element_size();
  const std::int64_t row_bytes = matrices.stride(1) * matrices.element_size();
  at::parallel_for(0, matrices.size(1), 4, [&](std::int64_t begin, std::int64_t end) {
    winograd::Squares squares{{}, {}, matrices.size(2), bf16};
    for (std::int64_t row = begin; row < end; ++row) {
      for (std::int64_t point = 0; point < points; ++point) {
        (squares.*side)[point] = first + point * point_bytes + row * row_bytes;
      }
      visit(row, squares);
    }
  });
}

// The nine taps of one output channel's kernel.
void locate_taps(const at::Tensor& weight, std::int64_t channel, winograd::Cells& cells) {
  const std::int64_t width = weight.size(1);
  auto* taps = weight.data_ptr<float>() + channel * 9 * width;
  for (std::int64_t tap = 0; tap < 9; ++tap) cells[tap] = taps + tap * width;
}

// Takes the tiles a chunk at a time, so that the values between the transforms stay in the cache.
// In a narrow layer each thread has chunks of its own. In a wide layer, whose kernels would not fit
// a core's cache, the threads are one team and share out each chunk's points.
class WinogradPlan final : public ConvPlan {
 public:
  explicit WinogradPlan(const ConvRecipe& recipe)
      : recipe_(recipe), bf16_(recipe.dtype == at::kBFloat16), tiling_(recipe) {
    const bool is_narrow = recipe.weight[0] * recipe.weight[1] <= kMostNarrowPairs;
    const std::int64_t usual = is_narrow ? kNarrowChunk : kWideChunk;
    teams_ = is_narrow
                 ? std::min<std::int64_t>(at::get_num_threads(), divide_up(tiling_.count(), usual))
                 : 1;
    chunks_a_team_ = divide_up(tiling_.count(), teams_ * usual);
    chunk_ = divide_up(tiling_.count(), teams_ * chunks_a_team_);
  }

  at::Tensor pack(const at::Tensor& weight) override {
    return kernel_factors(weight, /*turned=*/false);
  }
  std::vector<std::int64_t> packing() const override { return {tiling_.points()}; }

  at::Tensor forward(const at::Tensor& x, const at::Tensor& packed, const at::Tensor& bias,
                     const at::Tensor& residual) override {
    const at::Tensor y =
        convolve(x, packed.mT(), forward_, bias.defined() ? bias.const_data_ptr<float>() : nullptr,
                 recipe_.residual ? Activation::none : recipe_.activation);
    return recipe_.residual ? activate(y.add_(residual), recipe_.activation) : y;
  }

  at::Tensor input_gradient(const at::Tensor& dy, const at::Tensor& weight) override {
    return convolve(dy, kernel_factors(weight, /*turned=*/true), backward_, nullptr,
                    Activation::none);
  }

  std::pair<at::Tensor, at::Tensor> parameter_gradients(const at::Tensor& dy,
                                                        const at::Tensor& x) override {
    std::vector<at::Tensor> shares(teams_);
    for_each_team([&](std::int64_t team) {
      const at::Tensor tiles = allocate_points(tiling_.points(), chunk_, dy.size(1), recipe_.dtype);
      const at::Tensor patches =
          allocate_points(tiling_.points(), chunk_, x.size(1), recipe_.dtype);
      const at::Tensor sums = allocate_points(tiling_.points(), dy.size(1), x.size(1), at::kFloat);
      for (std::int64_t i = 0; i < chunks_a_team_; ++i) {
        fill_factors(tiles, dy, first_tile(team, i), 0, winograd::from_tile);
        fill_factors(patches, x, first_tile(team, i), 1, winograd::from_patch);
        (i == 0 ? first_sums_ : further_sums_).run(tiles.mT(), patches, sums);
      }
      shares[team] = at::empty(recipe_.weight, at::kFloat, at::MemoryFormat::ChannelsLast);
      for_each_square(sums, &winograd::Squares::from, bf16_, [&](auto channel, auto& squares) {
        locate_taps(shares[team], channel, squares.to);
        winograd::to_kernel(squares);
      });
    });
    for (const at::Tensor& share : shares | std::views::drop(1)) shares.front() += share;
    return {shares.front(), recipe_.bias ? dy.sum({0, 2, 3}).to(at::kFloat) : at::Tensor()};
  }

 private:
  std::int64_t first_tile(std::int64_t team, std::int64_t chunk) const {
    return (team * chunks_a_team_ + chunk) * chunk_;
  }

  void for_each_team(const auto& work) const {
    if (teams_ == 1) {
      work(0);
      return;
    }
    at::parallel_for(0, teams_, 1, [&](std::int64_t begin, std::int64_t end) {
      const SingleThreaded alone;
      for (std::int64_t team = begin; team < end; ++team) work(team);
    });
  }

  // [points, out, in]. The input's gradient is a convolution with the kernel turned by half.
  at::Tensor kernel_factors(const at::Tensor& weight, bool turned) const {
    const at::Tensor factors =
        allocate_points(tiling_.points(), weight.size(0), weight.size(1), recipe_.dtype);
    for_each_square(factors, &winograd::Squares::to, bf16_, [&](auto channel, auto& squares) {
      locate_taps(weight, channel, squares.from);
      if (turned) std::reverse(squares.from.begin(), squares.from.begin() + 9);
      winograd::from_kernel(squares);
    });
    return factors;
  }

  // `factors` is [points, tiles, channels], for the chunk that starts at tile `first`.
  void fill_factors(const at::Tensor& factors, const at::Tensor& map, std::int64_t first,
                    std::int64_t margin, void (*transform)(const winograd::Squares&)) const {
    std::vector<std::byte> zeros(map.size(1) * map.element_size());
    for_each_square(factors, &winograd::Squares::to, bf16_,
                    [&, pixels = bytes_of(map)](auto row, auto& squares) {
                      tiling_.locate(first + row, margin, pixels, std::ssize(zeros), zeros.data(),
                                     squares.from);
                      transform(squares);
                    });
  }

  at::Tensor convolve(const at::Tensor& x, const at::Tensor& kernels, onednn::Product& product,
                      const float* bias, Activation activation) const {
    const std::int64_t channels = kernels.size(2);
    const at::Tensor y = at::empty({x.size(0), channels, x.size(2), x.size(3)}, x.options(),
                                   at::MemoryFormat::ChannelsLast);
    const std::int64_t pixel_bytes = channels * y.element_size();
    for_each_team([&, pixels = bytes_of(y)](std::int64_t team) {
      const at::Tensor patches =
          allocate_points(tiling_.points(), chunk_, x.size(1), recipe_.dtype);
      const at::Tensor products = allocate_points(tiling_.points(), chunk_, channels, at::kFloat);
      for (std::int64_t i = 0; i < chunks_a_team_; ++i) {
        fill_factors(patches, x, first_tile(team, i), 1, winograd::from_patch);
        product.run(patches, kernels, products);
        for_each_square(products, &winograd::Squares::from, bf16_, [&](auto row, auto& squares) {
          // What falls outside the map goes over a cell that has been read by then.
          tiling_.locate(first_tile(team, i) + row, 0, pixels, pixel_bytes, squares.from[0],
                         squares.to);
          winograd::to_tile(squares, bias, activation);
        });
      }
    });
    return y;
  }

  ConvRecipe recipe_;
  bool bf16_;
  Tiling tiling_;
  std::int64_t teams_;
  std::int64_t chunks_a_team_;
  std::int64_t chunk_;
  onednn::Product forward_;
  onednn::Product backward_;
  onednn::Product first_sums_;
  onednn::Product further_sums_{/*adds=*/true};
};

}  // namespace

c10::intrusive_ptr<ConvPlan> plan_winograd(const ConvRecipe& recipe) {
  return c10::make_intrusive<WinogradPlan>(recipe);
}

bool winograd_pays(const ConvRecipe& recipe) {
  const std::int64_t outputs = recipe.weight[0];
  const std::int64_t inputs = recipe.weight[1];
  const bool takes_it = recipe.weight == std::vector<std::int64_t>{outputs, inputs, 3, 3} &&
                        recipe.strides == std::vector<std::int64_t>{1, 1} &&
                        recipe.padding == std::vector{recipe.dilation, recipe.dilation} &&
                        outputs % winograd::kChannelMultiple == 0 &&
                        inputs % winograd::kChannelMultiple == 0;
  // AMX multiplies so fast that the transforms would be most of the work.
  if (!takes_it || (recipe.dtype == at::kBFloat16 && onednn::has_amx())) return false;

  // Costs count multiplications for each pair of channels. Transforming a value takes as long as
  // this many multiplications.
  constexpr double kTransform = 32;
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const Tiling tiling(recipe);
  const double per_tile = 1 + kTransform / real(inputs) + kTransform / real(outputs);
  const double own = real(tiling.points()) * (real(tiling.count()) * per_tile + kTransform);
  return own < 9 * real(recipe.input[0] * recipe.input[2] * recipe.input[3]);
}

}  // namespace keel
