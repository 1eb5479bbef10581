#pragma once

#include <cstdint>

/// The inner loops over the tokens of a transformer, compiled for each instruction set. Each works
/// on one thread, on some rows of [tokens, channels] matrices.
namespace keel::tokens_simd {

struct Rows {
  std::int64_t begin;
  std::int64_t end;
  std::int64_t channels;
};

/// A matrix of float32 or bf16.
struct Matrix {
  void* values;
  bool bf16;
};

struct Normalisation {
  Matrix x;
  const float* weight;
  /// Each row's mean and the reciprocal of its deviation, which `normalize` writes.
  float* moments;
};

void normalize(const Rows& rows, const Normalisation& norm, const float* bias, float eps, Matrix y);

/// `dx` has the type of x. It adds the gradients of the bias and of the weight to `sums`, where
/// they lie end to end.
void pass_back(const Rows& rows, const Normalisation& norm, Matrix dy, void* dx, float* sums);

/// `values`, times a factor for all of the rows and one for each channel.
struct Scaled {
  Matrix values;
  float factor;
  const float* scale;
};

void add(const Rows& rows, Matrix x, const Scaled& branch, float* y);

/// `d_values` has the type of the values. It adds the gradient of the scale to `sums`, unless that
/// is null.
void pass_back(const Rows& rows, const Scaled& branch, const float* dy, void* d_values,
               float* sums);

}  // namespace keel::tokens_simd
