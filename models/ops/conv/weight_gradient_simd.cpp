#include "models/ops/conv/weight_gradient_simd.h"

#include <algorithm>
#include <span>
#include <type_traits>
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

// Each chunk of pixels is copied, and multiplied while the next one is fetched from memory. In
// bf16, each float of the copies holds a value from the chunk's first half and one from its second.
template <class Term>
class BlockSums {
 public:
  static constexpr std::int64_t kTermsInAFloat = std::is_same_v<Term, float> ? 1 : 2;
  static constexpr std::int64_t kDepth = kChunk / kTermsInAFloat;

  BlockSums(const Convolution& convolution, const Block& block, float* scratch)
      : x_(static_cast<const Term*>(convolution.x)),
        dy_(static_cast<const Term*>(convolution.dy)),
        rows_(block.rows.size()),
        columns_(block.columns.size()),
        stride_(round_up(columns_, kLine) | kLine),
        sums_(scratch),
        patches_(sums_ + round_up(rows_, kTileRows) * stride_),
        gradients_(patches_ + kDepth * stride_) {
    std::fill(sums_, panel(round_up(rows_, kTileRows)), 0.0F);
  }

  void add(const Chunk& chunk, const Chunk& next, float* bias) {
    const std::int64_t count = std::ssize(chunk.pixels);
    const std::int64_t depth = round_up(count, kTermsInAFloat) / kTermsInAFloat;
    copy_patches<false>(chunk, {0, depth});
    if constexpr (kTermsInAFloat == 2) copy_patches<true>(chunk, {depth, count});
    copy_gradients(chunk.pixels, depth);
    list_lines(next);
    multiply(depth);
    if (bias) add_gradients(depth, bias);
  }

  void write(float* to, std::int64_t stride) const {
    for (std::int64_t row = 0; row < rows_; ++row)
      copy(sums_ + row * stride_, columns_, to + row * stride);
  }

 private:
  static constexpr std::int64_t kPanelSize = kDepth * kTileRows + kLine;
  using Panel = hn::CappedTag<float, kTileRows>;

  // Reads up to a vector of terms, each into the lower end of a float or, for `kSecond`, the upper.
  template <bool kSecond>
  static HWY_INLINE auto read(auto floats, const Term* from, std::int64_t count) {
    const hn::RebindToUnsigned<decltype(floats)> words;
    const hn::Rebind<hwy::MakeUnsigned<Term>, decltype(floats)> terms;
    const auto* bits = reinterpret_cast<const hwy::MakeUnsigned<Term>*>(from);
    const auto values = std::cmp_greater_equal(count, hn::MaxLanes(terms))
                            ? hn::LoadU(terms, bits)
                            : hn::LoadN(terms, bits, count);
    if constexpr (kTermsInAFloat == 1) {
      return hn::BitCast(floats, values);
    } else {
      return hn::BitCast(floats, hn::ShiftLeft<kSecond ? 16 : 0>(hn::PromoteTo(words, values)));
    }
  }

  template <bool kSecond>
  HWY_FLATTEN void copy_patches(const Chunk& chunk, Span pixels) const {
    const Run* run = chunk.runs.data() + (kSecond ? chunk.pixels[pixels.begin - 1].runs_end : 0);
    for (std::int64_t k = 0; k < pixels.size(); ++k) {
      const Chunk::Pixel pixel = chunk.pixels[pixels.begin + k];
      float* patch = patches_ + k * stride_;
      if (pixel.has_gaps && !kSecond) std::fill_n(patch, columns_, 0.0F);
      for (; run != chunk.runs.data() + pixel.runs_end; ++run) {
        const Term* from = x_ + run->from;
        float* to = patch + run->column;
        for_each_vector(run->count, [=](std::int64_t i, std::int64_t count) HWY_ATTR {
          const Vector values = read<kSecond>(Floats(), from + i, count);
          store(kSecond ? hn::Or(values, load(to + i, count)) : values, to + i, count);
        });
      }
    }
  }

  // The gradients go into panels of `kTileRows` channels, which are read from end to end.
  HWY_FLATTEN void copy_gradients(std::span<const Chunk::Pixel> pixels, std::int64_t depth) const {
    for (std::int64_t k = 0; k < depth; ++k) {
      const bool is_pair = depth + k < std::ssize(pixels);
      const Term* first = dy_ + pixels[k].gradient;
      const Term* second = is_pair ? dy_ + pixels[depth + k].gradient : nullptr;
      float* to = gradients_ + k * kTileRows;
      for_each_vector<hn::MaxLanes(Panel())>(
          rows_, [=](std::uint64_t i, std::int64_t count) HWY_ATTR {
            auto values = read<false>(Panel(), first + i, count);
            if (second) values = hn::Or(values, read<true>(Panel(), second + i, count));
            hn::StoreU(values, Panel(), to + i / kTileRows * kPanelSize + i % kTileRows);
          });
    }
  }

  float* panel(std::uint64_t row) const { return gradients_ + row / kTileRows * kPanelSize; }

  void list_lines(const Chunk& chunk) {
    constexpr std::int64_t kTermsInALine = kLine * kTermsInAFloat;
    lines_.resize(kChunk * (rows_ + columns_) / kTermsInALine + kChunk + chunk.runs.size() +
                  kChunk);
    const Term** line = lines_.data();
    const auto list = [&](const Term* from, std::int64_t count) {
      for (std::int64_t i = 0; i < count; i += kTermsInALine) *line++ = from + i;
    };
    for (const Chunk::Pixel& pixel : chunk.pixels) list(dy_ + pixel.gradient, rows_);
    for (const Run& run : chunk.runs) list(x_ + run.from, run.count);
    line_count_ = line - lines_.data();
  }

  HWY_FLATTEN void multiply(std::int64_t depth) const {
    const std::int64_t tiles =
        round_up(rows_, kTileRows) / kTileRows * (round_up(columns_, kTileColumns) / kTileColumns);
    // Each tile fetches an equal share of the lines, spread over its steps.
    const std::int64_t share = std::min(line_count_ / tiles + 1, kDepth);
    const Term* const* lines = lines_.data();
    const Term* const* const last = lines + line_count_;
    for (std::int64_t column = 0; column < columns_; column += kTileColumns) {
      for (std::int64_t row = 0; row < rows_; row += kTileRows) {
        multiply_tile<Term>({panel(row), 1, kTileRows, patches_ + column, stride_,
                             sums_ + row * stride_ + column, stride_, depth, /*adds=*/true},
                            columns_ - column, [=](std::int64_t k) {
                              __builtin_prefetch(
                                  lines[k * share / static_cast<std::uint64_t>(kDepth)], 0, 2);
                            });
        lines = std::min(lines + share, last);
      }
    }
  }

  void add_gradients(std::int64_t depth, float* bias) const {
    for (std::int64_t i = 0; i < rows_; i += hn::MaxLanes(Panel())) {
      auto sum = hn::Zero(Panel());
      for (std::int64_t k = 0; k < depth; ++k) {
        auto values = hn::LoadU(Panel(), panel(i) + k * kTileRows + i % kTileRows);
        if constexpr (kTermsInAFloat == 2) {
          const auto pairs = hn::BitCast(hn::Repartition<Bf16, Panel>(), values);
          values = hn::Add(hn::PromoteEvenTo(Panel(), pairs), hn::PromoteOddTo(Panel(), pairs));
        }
        sum = hn::Add(sum, values);
      }
      hn::StoreN(hn::Add(sum, hn::LoadN(Panel(), bias + i, rows_ - i)), Panel(), bias + i,
                 rows_ - i);
    }
  }

  const Term* x_;
  const Term* dy_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t stride_;
  float* sums_;
  float* patches_;
  float* gradients_;
  std::vector<const Term*> lines_;
  std::int64_t line_count_ = 0;
};

template <class Term>
void compute_from(const Convolution& convolution, const Block& block, BlockSums<Term> sums,
                  float* weights, float* bias) {
  if (bias) {
    bias += block.rows.begin;
    std::fill_n(bias, block.rows.size(), 0.0F);
  }
  PatchFinder finder(convolution, block, /*keeps_all=*/bias != nullptr);
  Chunk chunk;
  Chunk next;
  for (finder.find_next(chunk); !chunk.pixels.empty(); std::swap(chunk, next)) {
    finder.find_next(next);
    sums.add(chunk, next, bias);
  }
  const std::int64_t stride = convolution.columns();
  sums.write(weights + block.rows.begin * stride + block.columns.begin, stride);
}

void compute(const Convolution& convolution, const Block& block, float* scratch, float* weights,
             float* bias) {
  if (convolution.bf16) {
    compute_from(convolution, block, BlockSums<Bf16>(convolution, block, scratch), weights, bias);
  } else {
    compute_from(convolution, block, BlockSums<float>(convolution, block, scratch), weights, bias);
  }
}

bool has_bf16_products() { return HWY_NATIVE_DOT_BF16 != 0; }

}  // namespace
}  // namespace keel::weight_gradient_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::weight_gradient_simd {

HWY_EXPORT(has_bf16_products);
HWY_EXPORT(compute);

bool has_bf16_products() { return HWY_DYNAMIC_DISPATCH(has_bf16_products)(); }

void compute(const Convolution& convolution, const Block& block, float* scratch, float* weights,
             float* bias) {
  HWY_DYNAMIC_DISPATCH(compute)(convolution, block, scratch, weights, bias);
}

}  // namespace keel::weight_gradient_simd
#endif
