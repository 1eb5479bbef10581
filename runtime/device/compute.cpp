#include "runtime/device/compute.h"

#include <ATen/Context.h>
#include <ATen/autocast_mode.h>

#include "runtime/config/lookup.h"
#include "runtime/device/cpu.h"
#include "runtime/device/preflight.h"

namespace keel {
namespace {

constexpr auto kAuto = c10::ScalarType::Undefined;

const Named<c10::ScalarType>& precisions() {
  static const Named<c10::ScalarType> names{{"auto", kAuto},
                                            {"fp32", c10::kFloat},
                                            {"bf16", c10::kBFloat16},
                                            {"fp16", c10::kHalf},
                                            {"fp64", c10::kDouble}};
  return names;
}

c10::ScalarType wrapper_precision(const Options& wrapper) {
  const std::string type(upstream_name(wrapper.get_or<std::string>("type", "OptimWrapper")));
  if (type == "OptimWrapper") return c10::kFloat;
  if (type != "AmpOptimWrapper") {
    wrapper.fail("type",
                 fmt::format("cannot be '{}'\nChoose OptimWrapper or AmpOptimWrapper.", type));
  }
  return wrapper.choice("dtype", {{"bfloat16", c10::kBFloat16}, {"float16", c10::kHalf}}, kAuto);
}

}  // namespace

c10::Device choose_device(const Options& runtime, int local_rank, Log& log) {
  std::vector<std::string> names{"auto", "cpu", "cuda"};
  if (c10::is_privateuse1_backend_registered()) names.push_back(c10::get_privateuse1_backend());
  const std::string name = runtime.one_of("device", names);
  if (name == "cpu") return c10::kCPU;
  if (name != "auto" && name != "cuda") return {c10::kPrivateUse1, 0};
  return choose_gpu_or_cpu(name, survey_cuda(), count_nvidia_cards(), local_rank, log);
}

c10::ScalarType fastest_precision(c10::Device device) {
  if (device.is_cpu()) return cpu_has_bf16() ? c10::kBFloat16 : c10::kFloat;
  const bool before_ampere =
      device.is_cuda() && survey_cuda().gpus.at(device.index()).capability < 80;
  return before_ampere ? c10::kHalf : c10::kBFloat16;
}

std::string Compute::text() const {
  const auto name = std::ranges::find(precisions(), dtype, &Named<c10::ScalarType>::Entry::second);
  return fmt::format("{}, {}, {} path", device.str(), name->first, tuned ? "tuned" : "plain");
}

Compute choose_compute(const Options& config, int local_rank, Log& log) {
  const Options runtime = config.section("runtime");
  Compute compute{.device = choose_device(runtime, local_rank, log)};
  compute.dtype =
      runtime.choice("precision", precisions(), wrapper_precision(config.section("optim_wrapper")));
  if (compute.dtype == kAuto) compute.dtype = fastest_precision(compute.device);
  compute.tuned = runtime.get_or("tuned", true) && compute.dtype != c10::kDouble;
  return compute;
}

AutocastScope::AutocastScope(const Compute& compute)
    : device_(compute.device.type()),
      was_enabled_(at::autocast::is_autocast_enabled(device_)),
      previous_dtype_(at::autocast::get_autocast_dtype(device_)) {
  at::autocast::set_autocast_enabled(device_, compute.mixed());
  if (compute.mixed()) at::autocast::set_autocast_dtype(device_, compute.dtype);
}

AutocastScope::~AutocastScope() {
  at::autocast::clear_cache();  // It holds casts of weights that are about to change.
  at::autocast::set_autocast_enabled(device_, was_enabled_);
  at::autocast::set_autocast_dtype(device_, previous_dtype_);
}

}  // namespace keel
