#include "models/ops/operator.h"

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>

#include "runtime/core/error.h"
#include "runtime/device/memory.h"
#include "runtime/device/trials.h"

namespace keel {
namespace {

std::vector<at::Tensor> tensors_among(const c10::Stack& values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) tensors.push_back(value.toTensor());
    if (value.isTensorList())
      std::ranges::copy(value.toTensorVector(), std::back_inserter(tensors));
  }
  return tensors;
}

c10::Stack moved_to(c10::Device device, c10::Stack values) {
  for (c10::IValue& value : values) {
    if (value.isTensor()) value = value.toTensor().detach().to(device);
    if (!value.isTensorList()) continue;
    std::vector<at::Tensor> tensors = value.toTensorVector();
    for (at::Tensor& tensor : tensors) tensor = tensor.detach().to(device);
    value = tensors;
  }
  return values;
}

std::string form_of(const c10::Stack& arguments) {
  std::string form;
  for (const c10::IValue& value : arguments) {
    if (value.isTensor()) form += static_cast<char>(value.toTensor().scalar_type());
    if (value.isTensorList()) form += static_cast<char>(value.toTensorList().get(0).scalar_type());
    if (value.isBool()) form += value.toBool() ? 'y' : 'n';
    if (value.isNone()) form += '-';
  }
  return form;
}

// The tolerance that suits the least precise type among `tensors`.
double tolerance_for(const std::vector<at::Tensor>& tensors) {
  double tolerance = 1e-8;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.scalar_type() == at::kFloat) tolerance = std::max(tolerance, 1e-3);
    if (at::isReducedFloatingType(tensor.scalar_type())) tolerance = 2e-2;
  }
  return tolerance;
}

c10::Stack results_on_the_cpu(const c10::OperatorHandle& op, const c10::Stack& arguments) {
  const Unmetered unmetered;
  c10::Stack stack = moved_to(c10::kCPU, arguments);
  op.callBoxed(stack);
  return stack;
}

// Returns why the kernel failed, or nothing. Either way `stack` gets the right results.
std::string try_kernel(const c10::OperatorHandle& op, c10::Device device, c10::Stack& stack) {
  const c10::Stack right = results_on_the_cpu(op, stack);
  const double tolerance = tolerance_for(tensors_among(stack));
  std::string failure = "gives other results than its plain form";
  try {
    op.callBoxed(stack);
    const auto agree = [&](const at::Tensor& actual, const at::Tensor& expected) {
      return results_agree(actual.cpu(), expected, tolerance);
    };
    if (std::ranges::equal(tensors_among(stack), tensors_among(right), agree)) return {};
  } catch (const c10::Error& error) {
    if (is_out_of_memory(error)) throw;
    failure = "fails: " + headline_of(error);
  }
  stack = moved_to(device, right);
  return failure;
}

}  // namespace

void KernelTrial::call(const c10::OperatorHandle& op, c10::Device device, c10::Stack& stack) {
  // A program that embeds Keel may have another device as its current one.
  const c10::DeviceGuard on_device(device);
  if (has_failed_) {
    stack = moved_to(device, results_on_the_cpu(op, stack));
    return;
  }
  const std::scoped_lock lock(mutex_);
  const std::string form = form_of(stack);
  if (proven_forms_.contains(form)) {
    op.callBoxed(stack);
  } else if (const std::string failure = try_kernel(op, device, stack); !failure.empty()) {
    has_failed_ = true;
    note_failed_trial(
        fmt::format("on {}, the kernel {} {}\nIts plain form takes its place, which is slower.",
                    device.str(), op.schema().name(), failure));
  } else if (std::ranges::any_of(tensors_among(stack), &at::Tensor::numel)) {
    proven_forms_.insert(form);
  }
}

}  // namespace keel
