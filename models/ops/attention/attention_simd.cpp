#include "models/ops/attention/attention_simd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/ops/attention/attention_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "models/ops/simd/lanes-inl.h"
#include "models/ops/simd/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace keel::attention_simd::HWY_NAMESPACE {
namespace {

using namespace simd::HWY_NAMESPACE;

constexpr std::int64_t kQueriesAtOnce = 64;
constexpr float kUnseen = -std::numeric_limits<float>::infinity();

// A matrix in scratch memory. It has room for whole tiles, along its rows and its columns alike.
// What lies past its size is never used as a term of a sum that is kept.
struct Sheet : Matrix {
  std::int64_t rows;
  std::int64_t columns;

  void read(Matrix from, std::int64_t first) const {
    with_type(from.bf16, [&]<class Value>(Value) HWY_ATTR {
      for (std::int64_t i = 0; i < rows; ++i) copy(from.row<Value>(first + i), columns, row(i));
    });
  }
  void read_transposed(Matrix from) const {
    with_type(from.bf16, [&]<class Value>(Value) HWY_ATTR {
      std::array<Vector, kLanes> square;
      for (std::int64_t j = 0; j < columns; j += kLanes) {
        for (std::int64_t i = 0; i < rows; i += kLanes) {
          HWY_UNROLL(16)
          for (std::int64_t k = 0; k < kLanes; ++k)
            square[k] = load(from.row<Value>(std::min(j + k, columns - 1)) + i, rows - i);
          transpose(square);
          HWY_UNROLL(16)
          for (std::int64_t k = 0; k < kLanes; ++k) {
            if (i + k < rows) store(square[k], row(i + k) + j);
          }
        }
      }
    });
  }
  void write(Matrix to, std::int64_t first) const {
    with_type(to.bf16, [&]<class Value>(Value) HWY_ATTR {
      for (std::int64_t i = 0; i < rows; ++i) copy(row(i), columns, to.row<Value>(first + i));
    });
  }
};

// Hands out sheets, or only counts their size if it has no memory.
class Scratch {
 public:
  explicit Scratch(float* memory) : memory_(memory) {}

  Sheet take(std::int64_t rows, std::int64_t columns) {
    const std::int64_t stride = round_up(columns, 16) | 16;  // An odd number of cache lines.
    const std::int64_t start = std::exchange(used_, used_ + round_up(rows, kTileRows) * stride);
    return {{memory_ ? memory_ + start : nullptr, stride}, rows, columns};
  }
  std::int64_t used() const { return used_; }

 private:
  float* memory_;
  std::int64_t used_ = 0;
};

// result = left * right, or with `kTransposed`, result (+)= left' * right.
template <bool kTransposed = false>
HWY_FLATTEN HWY_NOINLINE void multiply(const Sheet& left, const Sheet& right, const Sheet& result,
                                       bool adds = false) {
  const std::int64_t left_row = kTransposed ? 1 : left.stride;
  const std::int64_t left_step = kTransposed ? left.stride : 1;
  for (std::int64_t j = 0; j < result.columns; j += kTileColumns) {
    for (std::int64_t i = 0; i < result.rows; i += kTileRows) {
      multiply_tile({left.row(0) + i * left_row, left_row, left_step, right.row(0) + j,
                     right.stride, result.row(i) + j, result.stride, right.rows, adds},
                    result.columns - j, [](std::int64_t /*step*/) {});
    }
  }
}

// Turns one query's products with the keys into weights. `bias` may be null.
void softmax(float* row, std::int64_t count, float scale, const float* bias) {
  Vector most = all(kUnseen);
  for (std::int64_t j = 0; j < count; j += kLanes) {
    Vector scores =
        hn::MulAdd(load(row + j), all(scale), bias ? load(bias + j, count - j) : all(0));
    scores = hn::IfThenElse(hn::FirstN(Floats(), count - j), scores, all(kUnseen));
    most = hn::Max(most, scores);
    store(scores, row + j);
  }
  most = hn::MaxOfLanes(Floats(), most);
  most = hn::IfThenZeroElse(hn::Eq(most, all(kUnseen)), most);
  Vector total = all(0);
  for (std::int64_t j = 0; j < count; j += kLanes) {
    const Vector power = decay(hn::Sub(load(row + j), most));
    total = hn::Add(total, power);
    store(power, row + j);
  }
  total = hn::SumOfLanes(Floats(), total);
  const Vector share = gate(total, hn::Div(all(1), total));
  for (std::int64_t j = 0; j < count; j += kLanes) store(hn::Mul(load(row + j), share), row + j);
}

// Replaces the gradient of one query's weights by that of its products with the keys.
void pass_softmax_back(const float* weights, float* row, std::int64_t count, float scale,
                       float* bias) {
  Vector mean = all(0);
  for (std::int64_t j = 0; j < count; j += kLanes)
    mean = hn::MulAdd(load(weights + j), load(row + j, count - j), mean);
  mean = hn::SumOfLanes(Floats(), mean);
  for (std::int64_t j = 0; j < count; j += kLanes) {
    const Vector gradient = hn::Mul(load(weights + j), hn::Sub(load(row + j), mean));
    if (bias) accumulate(gradient, bias + j, count - j);
    store(hn::Mul(gradient, all(scale)), row + j);
  }
}

// What both passes do: the weights of some queries.
class Weights {
 public:
  Weights(const Sizes& sizes, Scratch& scratch)
      : scale(1 / std::sqrt(static_cast<float>(sizes.depth))),
        turned_keys(scratch.take(sizes.depth, sizes.keys)),
        queries(scratch.take(kQueriesAtOnce, sizes.depth)),
        weights(scratch.take(kQueriesAtOnce, sizes.keys)),
        count_(sizes.queries) {}

  // Calls `visit(first)` for each group of queries, once `queries` and `weights` are theirs.
  void for_each_group(const Head& head, const auto& visit) {
    turned_keys.read_transposed(head.keys);
    for (std::int64_t first = 0; first < count_; first += kQueriesAtOnce) {
      queries.rows = weights.rows = std::min(kQueriesAtOnce, count_ - first);
      queries.read(head.queries, first);
      multiply(queries, turned_keys, weights);
      for (std::int64_t i = 0; i < weights.rows; ++i) {
        softmax(weights.row(i), weights.columns, scale,
                head.bias.data ? head.bias.row(first + i) : nullptr);
      }
      visit(first);
    }
  }

  float scale;
  Sheet turned_keys;
  Sheet queries;
  Sheet weights;

 private:
  std::int64_t count_;
};

struct ForwardPass : Weights {
  ForwardPass(const Sizes& sizes, Scratch& scratch)
      : Weights(sizes, scratch),
        values(scratch.take(sizes.keys, sizes.value_depth)),
        output(scratch.take(kQueriesAtOnce, sizes.value_depth)) {}

  void run(const Head& head) {
    values.read(head.values, 0);
    for_each_group(head, [&](std::int64_t first) {
      output.rows = queries.rows;
      multiply(weights, values, output);
      output.write(head.output, first);
    });
  }

  Sheet values;
  Sheet output;
};

struct BackwardPass : Weights {
  BackwardPass(const Sizes& sizes, Scratch& scratch)
      : Weights(sizes, scratch),
        keys(scratch.take(sizes.keys, sizes.depth)),
        turned_values(scratch.take(sizes.value_depth, sizes.keys)),
        d_output(scratch.take(kQueriesAtOnce, sizes.value_depth)),
        d_scores(scratch.take(kQueriesAtOnce, sizes.keys)),
        d_queries(scratch.take(kQueriesAtOnce, sizes.depth)),
        d_keys(scratch.take(sizes.keys, sizes.depth)),
        d_values(scratch.take(sizes.keys, sizes.value_depth)) {}

  void run(const Head& head, const Head& gradients) {
    keys.read(head.keys, 0);
    turned_values.read_transposed(head.values);
    for_each_group(head, [&](std::int64_t first) {
      d_output.rows = d_scores.rows = d_queries.rows = queries.rows;
      d_output.read(gradients.output, first);
      multiply</*kTransposed=*/true>(weights, d_output, d_values, first > 0);
      multiply(d_output, turned_values, d_scores);
      for (std::int64_t i = 0; i < weights.rows; ++i) {
        pass_softmax_back(weights.row(i), d_scores.row(i), weights.columns, scale,
                          gradients.bias.data ? gradients.bias.row(first + i) : nullptr);
      }
      multiply</*kTransposed=*/true>(d_scores, queries, d_keys, first > 0);
      multiply(d_scores, keys, d_queries);
      d_queries.write(gradients.queries, first);
    });
    d_keys.write(gradients.keys, 0);
    d_values.write(gradients.values, 0);
  }

  Sheet keys;
  Sheet turned_values;
  Sheet d_output;
  Sheet d_scores;
  Sheet d_queries;
  Sheet d_keys;
  Sheet d_values;
};

std::int64_t scratch_size(const Sizes& sizes) {
  Scratch counter(nullptr);
  [[maybe_unused]] const BackwardPass larger(sizes, counter);
  return counter.used();
}

void forward(const Sizes& sizes, const Head& head, float* memory) {
  Scratch scratch(memory);
  ForwardPass(sizes, scratch).run(head);
}

void backward(const Sizes& sizes, const Head& head, const Head& gradients, float* memory) {
  Scratch scratch(memory);
  BackwardPass(sizes, scratch).run(head, gradients);
}

}  // namespace
}  // namespace keel::attention_simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keel::attention_simd {

HWY_EXPORT(scratch_size);
HWY_EXPORT(forward);
HWY_EXPORT(backward);

std::int64_t scratch_size(const Sizes& sizes) { return HWY_DYNAMIC_DISPATCH(scratch_size)(sizes); }

void forward(const Sizes& sizes, const Head& head, float* scratch) {
  HWY_DYNAMIC_DISPATCH(forward)(sizes, head, scratch);
}

void backward(const Sizes& sizes, const Head& head, const Head& gradients, float* scratch) {
  HWY_DYNAMIC_DISPATCH(backward)(sizes, head, gradients, scratch);
}

}  // namespace keel::attention_simd
#endif
