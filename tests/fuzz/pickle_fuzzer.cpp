#include "runtime/weights/pth.h"

namespace {

// LibTorch has no sanitizer in it, so this reads the farthest byte of the view from here.
void touch(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < tensor.dim(); ++i) last += (tensor.size(i) - 1) * tensor.stride(i);
  const auto* first = static_cast<const volatile char*>(tensor.const_data_ptr());
  [[maybe_unused]] const char byte = first[(last + 1) * tensor.element_size() - 1];
}

}  // namespace

// One container starts with a pickle, so plain pickles are read too.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    for (const auto& [name, tensor] : keel::parse_pth({data, size}, "input").tensors) touch(tensor);
  } catch (const keel::InputError&) {  // NOLINT(bugprone-empty-catch): any other is a finding.
  }
  return 0;
}
