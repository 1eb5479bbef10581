#include "models/ops/conv/weight_gradient_simd.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "models/ops/conv/patches.h"

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/conv/weight_gradient_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"
#include "models/ops/simd/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::weight_gradient_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

// The floats in a cache line. Rows and panels lie an odd number of lines apart, or they would
// compete for a few places in the cache.
constexpr std::int64_t kLine = 16;
constexpr std::int64_t kPanelSize = kChunk * kTileRows + kLine;

// Each chunk of pixels is copied, and multiplied while the next one is fetched from memory.
class BlockSums {
 public:
  BlockSums(const Block& block, float* scratch)
      : rows_(block.rows.size()),
        columns_(block.columns.size()),
        stride_(round_up(columns_, kLine) | kLine),
        sums_(scratch),
        patches_(sums_ + round_up(rows_, kTileRows) * stride_),
        gradients_(patches_ + kChunk * stride_) {
    std::fill(sums_, gradients_, 0.0F);
  }

  void add(const Chunk& chunk, const Chunk& next, float* bias) {
    copy_operands(chunk);
    list_lines(next);
    const std::int64_t depth = std::ssize(chunk.pixels);
    multiply(depth);
    if (bias) add_gradients(depth, bias);
  }

  void write(float* to, std::int64_t stride) const {
    for (std::int64_t row = 0; row < rows_; ++row)
      copy(sums_ + row * stride_, columns_, to + row * stride);
  }

 private:
  using Panel = hn::CappedTag<float, kTileRows>;

  // The gradients go into panels of `kTileRows` channels, which are read from end to end.
  void copy_operands(const Chunk& chunk) const {
    constexpr std::int64_t kStep = hn::MaxLanes(Panel());
    const Run* run = chunk.runs.data();
    for (std::int64_t k = 0; const auto& [gradient, runs_end, has_gaps] : chunk.pixels) {
      float* patch = patches_ + k * stride_;
      if (has_gaps) std::fill_n(patch, columns_, 0.0F);
      for (; run != chunk.runs.data() + runs_end; ++run)
        copy(run->from, run->count, patch + run->column);
      for (std::int64_t i = 0; i < round_up(rows_, kTileRows); i += kStep) {
        const auto values = i + kStep <= rows_
                                ? hn::LoadU(Panel(), gradient + i)
                                : hn::LoadN(Panel(), gradient + i, std::max(rows_ - i, 0L));
        hn::StoreU(values, Panel(), panel(i) + k * kTileRows + i % kTileRows);
      }
      ++k;
    }
  }

  float* panel(std::uint64_t row) const { return gradients_ + row / kTileRows * kPanelSize; }

  void list_lines(const Chunk& chunk) {
    const auto most = [](std::int64_t values, std::int64_t spans) {
      return values / kLine + spans;
    };
    lines_.resize(most(kChunk * (rows_ + columns_), kChunk + std::ssize(chunk.runs)) + kChunk);
    const float** line = lines_.data();
    const auto list = [&](const float* from, std::int64_t count) {
      for (std::int64_t i = 0; i < count; i += kLine) *line++ = from + i;
    };
    for (const Chunk::Pixel& pixel : chunk.pixels) list(pixel.gradient, rows_);
    for (const Run& run : chunk.runs) list(run.from, run.count);
    line_count_ = line - lines_.data();
  }

  HWY_FLATTEN void multiply(std::int64_t depth) const {
    const std::int64_t tiles =
        round_up(rows_, kTileRows) / kTileRows * (round_up(columns_, kTileColumns) / kTileColumns);
    // Each tile fetches an equal share of the lines, spread over its steps.
    const std::int64_t share = std::min(line_count_ / tiles + 1, kChunk);
    const float* const* lines = lines_.data();
    const float* const* const last = lines + line_count_;
    for (std::int64_t column = 0; column < columns_; column += kTileColumns) {
      for (std::int64_t row = 0; row < rows_; row += kTileRows) {
        multiply_tile({panel(row), 1, kTileRows, patches_ + column, stride_,
                       sums_ + row * stride_ + column, stride_, depth, /*adds=*/true},
                      columns_ - column, [=](std::int64_t k) {
                        __builtin_prefetch(lines[k * share / static_cast<std::uint64_t>(kChunk)], 0,
                                           2);
                      });
        lines = std::min(lines + share, last);
      }
    }
  }

  void add_gradients(std::int64_t depth, float* bias) const {
    for (std::int64_t i = 0; i < rows_; i += hn::MaxLanes(Panel())) {
      auto sum = hn::Zero(Panel());
      for (std::int64_t k = 0; k < depth; ++k)
        sum = hn::Add(sum, hn::LoadU(Panel(), panel(i) + k * kTileRows + i % kTileRows));
      hn::StoreN(hn::Add(sum, hn::LoadN(Panel(), bias + i, rows_ - i)), Panel(), bias + i,
                 rows_ - i);
    }
  }

  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t stride_;
  float* sums_;
  float* patches_;
  float* gradients_;
  std::vector<const float*> lines_;
  std::int64_t line_count_ = 0;
};

void compute(const Convolution& convolution, const Block& block, float* scratch, float* weights,
             float* bias) {
  if (bias) {
    bias += block.rows.begin;
    std::fill_n(bias, block.rows.size(), 0.0F);
  }
  PatchFinder finder(convolution, block, /*keeps_all=*/bias != nullptr);
  BlockSums sums(block, scratch);
  Chunk chunk;
  Chunk next;
  for (finder.find_next(chunk); !chunk.pixels.empty(); std::swap(chunk, next)) {
    finder.find_next(next);
    sums.add(chunk, next, bias);
  }
  const std::int64_t stride = convolution.columns();
  sums.write(weights + block.rows.begin * stride + block.columns.begin, stride);
}

}  // namespace
}  // namespace keel::weight_gradient_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::weight_gradient_simd {

HWY_EXPORT(compute);

void compute(const Convolution& convolution, const Block& block, float* scratch, float* weights,
             float* bias) {
  HWY_DYNAMIC_DISPATCH(compute)(convolution, block, scratch, weights, bias);
}

}  // namespace keel::weight_gradient_simd
#endif
