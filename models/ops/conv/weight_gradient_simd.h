#pragma once

#include <array>
#include <cstdint>

/// The gradient of a convolution's weights, as a matrix with a row for each output channel and a
/// column for each tap and input channel. It is the sum, over the output's pixels, of the outer
/// product of the pixel's gradient and the patch that it read.
namespace keel::weight_gradient_simd {

/// A convolution of channels-last clips. Images are clips of one frame.
struct Convolution {
  using Triple = std::array<std::int64_t, 3>;

  const void* x;
  const void* dy;
  bool bf16;
  std::int64_t inputs;
  std::int64_t outputs;
  Triple input;
  Triple output;
  Triple kernel;
  Triple stride;
  Triple padding;
  std::int64_t dilation;

  std::int64_t columns() const { return kernel[0] * kernel[1] * kernel[2] * inputs; }
};

struct Span {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
};

/// One thread's job: a block of the matrix, summed over some of the batch's output pixels.
struct Block {
  Span pixels;
  Span rows;
  Span columns;
};

/// A block of at most this size stays in a core's second-level cache.
inline constexpr std::int64_t kMostRows = 256;
inline constexpr std::int64_t kMostColumns = 384;
/// Blocks waste no work if their sides are multiples of these.
inline constexpr std::int64_t kRowMultiple = 8;
inline constexpr std::int64_t kColumnMultiple = 48;
/// How many pixels are multiplied at a time.
inline constexpr std::int64_t kChunk = 128;

/// How many floats of scratch memory a block of that size needs. The margins cover all rounding up.
constexpr std::int64_t scratch_size(std::int64_t rows, std::int64_t columns) {
  return (rows + kRowMultiple + kChunk) * (columns + 32) + (rows + kRowMultiple) * (kChunk + 4);
}

/// Whether the processor multiplies bf16 with one instruction. Elsewhere `compute` emulates that.
bool has_bf16_products();

/// Writes the block into the whole matrix `weights`. Unless `bias` is null, it also writes the
/// block's rows of the bias's gradient.
void compute(const Convolution& convolution, const Block& block, float* scratch, float* weights,
             float* bias);

}  // namespace keel::weight_gradient_simd
