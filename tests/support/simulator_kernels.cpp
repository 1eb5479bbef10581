#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/OpMathType.h>
#include <ATen/autocast_mode.h>
#include <ATen/native/CPUFallback.h>
#include <torch/library.h>

#include "tests/support/simulator_queue.h"

namespace keel::simulator {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// The copies that stand in for a kernel are not the program's.
thread_local bool in_kernel = false;

class KernelScope {
 public:
  KernelScope() : outer_(std::exchange(in_kernel, true)) {
    ++queue().kernels;
    queue().launches += !outer_;
  }
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;
  ~KernelScope() { in_kernel = outer_; }

 private:
  bool outer_;
};

// The same memory as a CPU tensor, which keeps it alive.
at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(
      tensor.data_ptr(), tensor.sizes(), tensor.strides(),
      [storage = tensor.storage()](void* /*data*/) {}, tensor.dtype());
}

// The same memory on the device, which later changes to the tensor's shape do not reach.
c10::IValue pin_down(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) return value.toTensor().tensor_data();
  if (!value.isTensorList()) return value;
  std::vector<at::Tensor> tensors = value.toTensorVector();
  for (at::Tensor& tensor : tensors) tensor = tensor.tensor_data();
  return tensors;
}

torch::jit::Stack pin_all(c10::ArrayRef<c10::IValue> values) {
  torch::jit::Stack stack;
  for (const c10::IValue& value : values) stack.push_back(pin_down(value));
  return stack;
}

void overwrite(const c10::IValue& to, const c10::IValue& from) {
  if (to.isTensor() && to.toTensor().defined()) {
    on_host(to.toTensor()).copy_(on_host(from.toTensor()));
  }
  for (std::size_t i = 0; to.isTensorList() && i < to.toListRef().size(); ++i) {
    overwrite(to.toListRef()[i], from.toListRef()[i]);
  }
}

// Runs a kernel that replaces its arguments, on the stack, by its results.
void launch(const std::function<void(torch::jit::Stack*)>& kernel, torch::jit::Stack* stack,
            std::size_t argument_count, std::size_t result_count) {
  const bool is_recorded = queue().recording && !in_kernel;
  const torch::jit::Stack given = torch::jit::last(*stack, argument_count).vec();
  const KernelScope scope;
  kernel(stack);
  if (!is_recorded) return;
  queue().recording->emplace_back([kernel, arguments = pin_all(given),
                                   results = pin_all(torch::jit::last(*stack, result_count))] {
    const KernelScope replay;
    torch::jit::Stack fresh = arguments;
    kernel(&fresh);
    for (std::size_t i = 0; i < results.size(); ++i) overwrite(results[i], fresh[i]);
  });
}

at::Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, c10::GetAllocator(c10::kPrivateUse1), kKeys,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride,
                         std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(size, stride, c10::GetAllocator(c10::kPrivateUse1),
                                           kKeys, c10::dtype_or_default(dtype));
}

at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  const auto run = [source = on_host(from), target = on_host(to)] { target.copy_(source); };
  if (!in_kernel) ++queue().launches;
  if (!in_kernel && queue().recording) {
    // As with CUDA, nothing keeps the source alive if it is on the host.
    const at::Tensor source =
        from.is_cpu() ? at::from_blob(from.data_ptr(), from.sizes(), from.strides(), from.dtype())
                      : on_host(from);
    queue().recording->emplace_back([source, target = on_host(to)] { target.copy_(source); });
  }
  if (in_kernel || from.device() == to.device()) {
    run();
    return to;
  }
  // Like CUDA, it reorders on the device, in a second tensor.
  const at::Tensor staging =
      from.strides() == to.strides() ? to : at::empty_like(from.is_cpu() ? to : from);
  const bool waits = !non_blocking || !(from.is_cpu() ? from : to).is_pinned();
  queue().stalls += waits;
  if (waits || (from.is_cpu() && !on_copy_stream())) {
    run();
  } else {
    queue().held_copies.emplace_back(run);
  }
  return to;
}

at::Tensor copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  if (to.sizes() != from.sizes()) {
    const at::Tensor fresh = at::empty_like(from, to.options());
    to.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
    to.unsafeGetTensorImpl()->set_sizes_and_strides(fresh.sizes(), fresh.strides(), 0);
  }
  return copy_from(from, to, false);
}

// What the fallback hands to a CPU kernel. It is no copy, since BatchNorm writes to arguments that
// its schema calls constant. An empty tensor may be an output that is yet to be resized.
std::vector<at::Tensor> to_cpu(at::TensorList tensors) {
  std::vector<at::Tensor> result;
  for (const at::Tensor& tensor : tensors) {
    result.push_back(tensor.numel() == 0 ? tensor.cpu() : on_host(tensor));
  }
  return result;
}

at::Tensor as_strided(const at::Tensor& self, at::IntArrayRef size, at::IntArrayRef stride,
                      std::optional<std::int64_t> offset) {
  return at::native::as_strided_tensorimpl(self, size, stride, offset);
}

// In the default layout, where oneDNN is safe for narrow convolutions, and in at least float32,
// since some of its transposed convolutions never return in bf16.
at::Tensor dense(const at::Tensor& tensor) {
  return on_host(tensor).to(at::toOpMathType(tensor.scalar_type()), false, /*copy=*/true,
                            at::MemoryFormat::Contiguous);
}

// Like cuDNN's, a convolution's maps are channels-last if its input or its weight is.
at::Tensor as_from_cudnn(const at::Tensor& result, const at::Tensor& input,
                         const at::Tensor& weight) {
  const auto usual = input.suggest_memory_format();
  const auto layout =
      usual == at::MemoryFormat::Contiguous ? weight.suggest_memory_format() : usual;
  return result.defined() ? result.contiguous(layout).to(input.options()) : result;
}

at::Tensor convolution(const at::Tensor& input, const at::Tensor& weight,
                       const std::optional<at::Tensor>& bias, at::IntArrayRef stride,
                       at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
                       at::IntArrayRef output_padding, std::int64_t groups) {
  TORCH_CHECK(input.device() == weight.device(), "a convolution mixes devices");
  const at::Tensor offset = bias && bias->defined() ? dense(*bias) : at::Tensor();
  return as_from_cudnn(at::convolution(dense(input), dense(weight), offset, stride, padding,
                                       dilation, transposed, output_padding, groups),
                       input, weight);
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> convolution_backward(
    const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& weight,
    at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation, bool transposed,
    at::IntArrayRef output_padding, std::int64_t groups, std::array<bool, 3> wanted) {
  const auto [dx, dweight, dbias] = at::convolution_backward(
      dense(gradient), dense(input), dense(weight), gradient.size(1), stride, padding, dilation,
      transposed, output_padding, groups, wanted);
  const auto back = [&](const at::Tensor& t) { return t.defined() ? t.to(input.options()) : t; };
  return {as_from_cudnn(dx, input, weight), back(dweight), back(dbias)};
}

// LibTorch gives every accelerator's LSTM this kernel, and has none for the CPU.
std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_cell(
    const at::Tensor& from_input, const at::Tensor& from_state, const at::Tensor& cell,
    const std::optional<at::Tensor>& input_bias, const std::optional<at::Tensor>& state_bias) {
  at::Tensor sums = from_input + from_state;
  if (input_bias && state_bias) sums = sums + *input_bias + *state_bias;
  const auto gates = sums.chunk(4, 1);
  const at::Tensor next = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next.tanh(), next, sums};
}

// CUDA adds up to 64 pairs, or 320 blocks of 65,536 numbers, in one launch, if all have one layout.
void add_each(at::TensorList sums, at::TensorList terms, const at::Scalar& factor) {
  const std::int64_t before = queue().launches;
  std::int64_t blocks = 0;
  bool is_alike = true;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i].add_(terms[i], factor);
    blocks += (sums[i].numel() + 65535) / 65536;
    is_alike &= sums[i].squeeze().strides() == terms[i].squeeze().strides() &&
                sums[i].dtype() == terms[i].dtype();
  }
  if (is_alike) queue().launches = before + 1 + std::ssize(sums) / 64 + blocks / 320;
}

// CUDA lets a CPU tensor in only as one number, or as an index.
void check_devices(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensorList()) check_devices(op, argument.toListRef());
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    TORCH_CHECK(!argument.toTensor().is_cpu() || argument.toTensor().dim() == 0, op.schema().name(),
                " mixes devices");
  }
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  check_devices(op, torch::jit::last(*stack, op.schema().arguments().size()));
  if (op.hasTag(at::Tag::dynamic_output_shape) || op.hasTag(at::Tag::data_dependent_output)) {
    ++queue().stalls;
  }
  launch([op](auto* own) { at::native::cpu_fallback(op, own, /*error_on_views=*/true); }, stack,
         op.schema().arguments().size(), op.schema().returns().size());
  if (is_faulty(op.schema().name())) on_host(stack->back().toTensor()).fill_(1);
}

// A function as a kernel that a graph can record.
template <auto kFunction>
void as_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  static const auto boxed = c10::KernelFunction::makeFromUnboxedRuntimeFunction(kFunction);
  launch([op](auto* own) { boxed.callBoxed(op, kKeys, own); }, stack,
         op.schema().arguments().size(), op.schema().returns().size());
}

torch::Library& library(const char* space, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, space, key, __FILE__, __LINE__);
}

// It casts for the same operators as CUDA does, from ATen's own lists.
void register_autocast() {
  library("_", c10::DispatchKey::AutocastPrivateUse1)
      .fallback(torch::CppFunction::makeFallthrough());
  torch::Library& m = library("aten", c10::DispatchKey::AutocastPrivateUse1);  // ATen's name.
#define KEEL_NARROW(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, lower_precision_fp)
#define KEEL_WIDE(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, fp32)
#define KEEL_WIDE_RESULT(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, fp32_set_opt_dtype)
#define KEEL_WIDEST(...) KERNEL_PRIVATEUSEONE(__VA_ARGS__, promote)
  AT_FORALL_LOWER_PRECISION_FP(KEEL_NARROW)
  AT_FORALL_FP32(KEEL_WIDE)
  AT_FORALL_FP32_SET_OPT_DTYPE(KEEL_WIDE_RESULT)
  AT_FORALL_PROMOTE(KEEL_WIDEST)
}

}  // namespace

void register_kernels() {
  torch::Library& aten = library("aten", c10::DispatchKey::PrivateUse1);
  aten.impl("empty.memory_format", empty);
  aten.impl("empty_strided", empty_strided);
  aten.impl("_copy_from", copy_from);
  aten.impl("_copy_from_and_resize", copy_and_resize);
  aten.impl("_to_cpu", to_cpu);
  aten.impl("_foreach_add_.List", add_each);
  aten.impl("as_strided", as_strided);
  aten.impl("unfold", at::native::unfold);
  aten.impl("view", at::native::view);
  aten.impl("_reshape_alias", at::native::_reshape_alias);
  aten.impl("convolution_overrideable",
            torch::CppFunction::makeFromBoxedFunction<as_kernel<convolution>>());
  aten.impl("convolution_backward_overrideable",
            torch::CppFunction::makeFromBoxedFunction<as_kernel<convolution_backward>>());
  aten.impl("_has_compatible_shallow_copy_type",
            [](const at::Tensor& /*self*/, const at::Tensor& /*from*/) { return true; });
  library("aten", c10::DispatchKey::AutogradPrivateUse1).impl("_thnn_fused_lstm_cell", lstm_cell);
  library("_", c10::DispatchKey::PrivateUse1)
      .fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
  register_autocast();
}

}  // namespace keel::simulator
