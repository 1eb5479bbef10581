#pragma once

#include <string>
#include <utility>

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace keel {

/// Makes a function that runs one of ops/kernels known to LibTorch's dispatcher, as `keel::name`.
/// It serves the CPU and CUDA, and any other device runs it through that device's CPU fallback.
template <class Signature>
class Operator {
 public:
  Operator(const std::string& name, Signature* function)
      : library_(torch::Library::FRAGMENT, "keel", std::nullopt, __FILE__, __LINE__),
        handle_(define(name, function)) {}

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return handle_.call(std::forward<Arguments>(arguments)...);
  }

 private:
  c10::TypedOperatorHandle<Signature> define(const std::string& name, Signature* function) {
    library_.def(name.c_str(), torch::dispatch(c10::DispatchKey::CPU, function));
    library_.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, function));
    const std::string full_name = "keel::" + name;
    return c10::Dispatcher::singleton().findSchemaOrThrow(full_name.c_str(), "").typed<Signature>();
  }

  torch::Library library_;
  c10::TypedOperatorHandle<Signature> handle_;
};

}  // namespace keel
