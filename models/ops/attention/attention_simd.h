#pragma once

#include <cstdint>

/// Attention for one head, on one thread. It computes in float32, and takes a few queries at a
/// time, so their scores never leave the cache.
namespace keel::attention_simd {

/// Rows of adjacent values, in float32 or bf16.
struct Matrix {
  void* data;
  std::int64_t stride;
  bool bf16 = false;

  template <class Value = float>
  Value* row(std::int64_t i) const {
    return static_cast<Value*>(data) + i * stride;
  }
};

struct Sizes {
  std::int64_t queries;
  std::int64_t keys;
  /// The length of a query and of a key, and that of a value.
  std::int64_t depth;
  std::int64_t value_depth;
};

/// The operands, or their gradients. The bias is null or float32.
struct Head {
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix bias;
  Matrix output;
};

/// How many floats of scratch memory the two functions below need.
std::int64_t scratch_size(const Sizes& sizes);

/// Writes `head.output`. A query that sees no key gets zeros.
void forward(const Sizes& sizes, const Head& head, float* scratch);

/// From `gradients.output`, writes the gradients of the queries, keys and values, and adds to that
/// of the bias.
void backward(const Sizes& sizes, const Head& head, const Head& gradients, float* scratch);

}  // namespace keel::attention_simd
