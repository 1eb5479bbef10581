#include "models/ops/conv/onednn.h"

#include <unordered_map>

#include <ATen/ATen.h>

namespace keel::onednn {
namespace {

// The number of an instruction set has the bits of all those that it includes.
bool includes(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

bool has_bf16() { return includes(dnnl::cpu_isa::avx512_core_bf16); }
bool has_amx() { return includes(dnnl::cpu_isa::avx512_core_amx); }

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::data_type type_of(c10::ScalarType dtype) {
  return dtype == at::kBFloat16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

at::Tensor allocate(const dnnl::memory::desc& description) {
  return at::empty({static_cast<std::int64_t>(description.get_size())}, at::kByte);
}

Kernel::Kernel(const dnnl::primitive_desc_base& description)
    : description_(description), primitive_(description.get()) {}

dnnl::memory::desc Kernel::layout_of(int argument) const {
  return description_.query_md(dnnl::query::exec_arg_md, argument);
}

void Kernel::run(std::initializer_list<std::pair<int, at::Tensor>> arguments) const {
  const at::Tensor scratch = allocate(layout_of(DNNL_ARG_SCRATCHPAD));
  std::unordered_map<int, dnnl::memory> memories;
  const auto add = [&](int argument, const at::Tensor& tensor) {
    memories.try_emplace(argument, layout_of(argument), engine(), tensor.data_ptr());
  };
  add(DNNL_ARG_SCRATCHPAD, scratch);
  for (const auto& [argument, tensor] : arguments) {
    if (tensor.defined()) add(argument, tensor);
  }
  dnnl::stream stream(engine());
  primitive_.execute(stream, memories);
  stream.wait();
}

Reorder::Reorder(const dnnl::memory::desc& from, const dnnl::memory::desc& to)
    : needed_(from != to) {
  if (!needed_) return;
  kernel_ = Kernel(dnnl::reorder::primitive_desc(engine(), from, engine(), to, attributes()));
}

at::Tensor Reorder::convert(const at::Tensor& source) const {
  if (!needed_) return source;
  at::Tensor result = allocate(kernel_.layout_of(DNNL_ARG_TO));
  kernel_.run({{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, result}});
  return result;
}

void Product::run(const at::Tensor& left, const at::Tensor& right, const at::Tensor& result) {
  std::call_once(once_, [&] {
    const auto layout = [](const at::Tensor& tensor) {
      return dnnl::memory::desc(tensor.sizes().vec(), type_of(tensor.scalar_type()),
                                tensor.strides().vec());
    };
    dnnl::post_ops after;
    if (adds_) after.append_sum();
    dnnl::primitive_attr settings = attributes();
    settings.set_post_ops(after);
    kernel_ = Kernel(dnnl::matmul::primitive_desc(engine(), layout(left), layout(right),
                                                  layout(result), settings));
  });
  kernel_.run({{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}});
}

}  // namespace keel::onednn
