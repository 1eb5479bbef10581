#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace keel {

/// Runs an operator on an accelerator. The first call with each combination of types and flags also
/// runs on the CPU. If the results differ, or the kernel cannot start, the operator runs on the CPU
/// from then on.
class KernelTrial {
 public:
  /// Replaces the arguments on `stack` by the results.
  void call(const c10::OperatorHandle& op, c10::Device device, c10::Stack& stack);
  bool has_failed() const { return has_failed_; }

 private:
  std::atomic<bool> has_failed_ = false;
  std::mutex mutex_;
  std::set<std::string> proven_forms_;
};

/// Makes a function that runs one of the kernels known to LibTorch's dispatcher, as `keel::name`.
/// It serves the CPU and CUDA, and any other device runs it through that device's CPU fallback.
///
/// Its first parameter is a tensor or a list of them, and it changes none of its arguments.
template <class Result, class First, class... Others>
class Operator {
 public:
  using Signature = Result(First, Others...);

  Operator(const std::string& name, Result (*function)(First, Others...))
      : library_(torch::Library::FRAGMENT, "keel", std::nullopt, __FILE__, __LINE__),
        handle_(define(name, function)) {}

  Result operator()(First first, Others... others) const {
    const c10::Device device = at::TensorList(first).front().device();
    if (device.is_cpu()) return handle_.call(first, others...);
    c10::Stack stack = {c10::IValue(first), c10::IValue(others)...};
    trial_.call(handle_, device, stack);
    return c10::impl::PopResult<Result>::call(stack);
  }

  bool has_failed_its_trial() const { return trial_.has_failed(); }

 private:
  c10::TypedOperatorHandle<Signature> define(const std::string& name, Signature* function) {
    library_.def(name.c_str(), torch::dispatch(c10::DispatchKey::CPU, function));
    library_.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, function));
    const std::string full_name = "keel::" + name;
    return c10::Dispatcher::singleton().findSchemaOrThrow(full_name.c_str(), "").typed<Signature>();
  }

  torch::Library library_;
  c10::TypedOperatorHandle<Signature> handle_;
  mutable KernelTrial trial_;
};

}  // namespace keel
