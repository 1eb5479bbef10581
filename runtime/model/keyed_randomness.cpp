#include "runtime/model/keyed_randomness.h"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "runtime/model/layer.h"

namespace keel {
namespace {

thread_local KeyedRandomness* innermost = nullptr;

c10::Device device_among(c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor()) return argument.toTensor().device();
    if (argument.isDevice()) return argument.toDevice();
  }
  return c10::kCPU;
}

void lend_generator(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const std::size_t count = op.schema().arguments().size();
  c10::IValue& generator =
      torch::jit::peek(*stack, *op.schema().argumentIndexWithName("generator"), count);
  if (generator.isNone()) {
    generator = KeyedRandomness::generator(device_among(torch::jit::last(*stack, count)));
  }
  op.redispatchBoxed(keys.remove(KeyedRandomness::kDispatchKey), stack);
}

// A GPU's fused dropout takes no generator.
std::tuple<at::Tensor, at::Tensor> unfused_dropout(const at::Tensor& x, double p,
                                                   std::optional<bool> is_training) {
  const double kept = is_training.value_or(true) ? 1 - p : 1;
  const at::Tensor mask = at::empty_like(x, at::kBool).bernoulli_(kept);
  return {x * mask * (kept == 0 ? 0 : 1 / kept), mask};
}

// With the key set, the operators that take a generator come here, and all others pass by.
std::vector<torch::Library> intercept_random_operators() {
  const auto open = [](const char* space) {
    return torch::Library(torch::Library::IMPL, space, KeyedRandomness::kDispatchKey, __FILE__,
                          __LINE__);
  };
  std::vector<torch::Library> libraries;
  libraries.emplace_back(open("_")).fallback(torch::CppFunction::makeFallthrough());
  torch::Library& library = libraries.emplace_back(open("aten"));
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = name.getNamespace() == "aten" ? dispatcher.findSchema(name) : std::nullopt;
    if (!op || !op->schema().argumentIndexWithName("generator")) continue;
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunction<&lend_generator>());
  }
  library.impl("native_dropout", unfused_dropout);
  return libraries;
}

// Registered as the library loads, since the dispatcher must not change while other threads use it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::vector<torch::Library> interception = intercept_random_operators();

}  // namespace

KeyedRandomness::KeyedRandomness(RandomKey key)
    : key_(key), outer_(std::exchange(innermost, this)) {}

KeyedRandomness::~KeyedRandomness() { innermost = outer_; }

std::optional<at::Generator> KeyedRandomness::generator(c10::Device device) {
  if (!innermost) return std::nullopt;
  if (!device.is_cuda()) device = c10::kCPU;  // Other backends draw through their CPU fallback.
  for (const at::Generator& made : innermost->generators_) {
    if (made.device().type() == device.type()) return made;
  }
  const RandomKey key = innermost->key_.fold("aten");
  if (device.is_cpu()) return innermost->generators_.emplace_back(make_generator(key));
  at::Generator made = at::globalContext().defaultGenerator(device).clone();
  made.set_current_seed(key.bits());
  return innermost->generators_.emplace_back(made);
}

}  // namespace keel
