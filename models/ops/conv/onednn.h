#pragma once

#include <initializer_list>
#include <mutex>
#include <utility>

#include <dnnl.hpp>

#include <ATen/core/Tensor.h>

/// Runs oneDNN's primitives on ATen's tensors.
namespace keel::onednn {

const dnnl::engine& engine();
dnnl::memory::data_type type_of(c10::ScalarType dtype);

/// The instructions that oneDNN may use. ONEDNN_MAX_CPU_ISA can rule out some that the processor
/// has.
bool has_bf16();
bool has_amx();

/// Attributes that make a primitive take its scratch memory from ATen's allocator.
dnnl::primitive_attr attributes();

/// Uninitialised bytes for memory of that description.
at::Tensor allocate(const dnnl::memory::desc& description);

/// A primitive, ready to run from any thread.
class Kernel {
 public:
  Kernel() = default;
  explicit Kernel(const dnnl::primitive_desc_base& description);

  /// Each argument is a DNNL_ARG_* constant, and a tensor laid out as the primitive expects, or
  /// none.
  void run(std::initializer_list<std::pair<int, at::Tensor>> arguments) const;
  dnnl::memory::desc layout_of(int argument) const;

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
};

/// Converts between two layouts and types.
class Reorder {
 public:
  Reorder() = default;
  Reorder(const dnnl::memory::desc& from, const dnnl::memory::desc& to);

  /// The converted bytes, or `source` itself if the two are the same.
  at::Tensor convert(const at::Tensor& source) const;

 private:
  bool needed_ = false;
  Kernel kernel_;
};

/// A batched matrix product, whose primitive is made for the operands of its first run. Later ones
/// must have the same shapes, strides and types.
class Product {
 public:
  explicit Product(bool adds = false) : adds_(adds) {}

  /// Sets `result` to `left` times `right`, or adds that to it.
  void run(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result);

 private:
  bool adds_;
  std::once_flag once_;
  Kernel kernel_;
};

}  // namespace keel::onednn
