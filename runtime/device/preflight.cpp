#include "runtime/device/preflight.h"

#include <fstream>

#include <ATen/ATen.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "runtime/core/device_errors.h"
#include "runtime/core/error.h"

namespace keel {
namespace {

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::string why_no_gpu(const CudaSurvey& survey, int cards) {
  if (!survey.built) return "this build of Keel has no CUDA\nBuild it with ./dev build cuda";
  if (!survey.error.empty()) return survey.error + "\n" + explain_device_error(survey.error);
  if (survey.driver != 0) {
    return "the driver shows no GPU\nCheck CUDA_VISIBLE_DEVICES and the job's allocation";
  }
  return fmt::format(
      "there is no NVIDIA driver, and {}\nInstall the driver, or give the container its GPUs",
      cards > 0 ? "this machine has a GPU" : "this machine seems to have no GPU");
}

}  // namespace

int count_nvidia_cards(const fs::path& pci_devices) {
  std::error_code no_bus;
  return static_cast<int>(
      std::ranges::count_if(fs::directory_iterator(pci_devices, no_bus), [](const fs::path& card) {
        const bool draws = first_word(card / "class").starts_with("0x03");
        return draws && first_word(card / "vendor") == "0x10de";
      }));
}

c10::Device choose_gpu_or_cpu(const std::string& wanted, const CudaSurvey& survey, int cards,
                              int local_rank, Log& log) {
  if (survey.gpus.empty()) {
    const bool broken = !survey.error.empty() || (survey.built && survey.driver == 0 && cards > 0);
    if (wanted == "cuda" || broken) {
      const std::string why = why_no_gpu(survey, cards);
      throw ResourceError("cannot use CUDA: {}{}\n--device cpu trains without it.", why,
                          why.ends_with('.') ? "" : ".");
    }
    if (cards > 0) {
      log.warn("this machine has a GPU, and the CPU is used: {}.", why_no_gpu(survey, cards));
    }
    return c10::kCPU;
  }
  // A scheduler may show each process only its own GPU. NCCL refuses if that GPU is shared.
  if (survey.gpus.size() == 1) return {c10::kCUDA, 0};
  if (local_rank >= std::ssize(survey.gpus)) {
    throw ResourceError(
        "process {} of this machine needs a GPU of its own, and there are {}\n"
        "Start fewer processes, or check CUDA_VISIBLE_DEVICES.",
        local_rank + 1, survey.gpus.size());
  }
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(local_rank)};
}

void warm_up(c10::Device device) {
  if (device.is_cpu()) return;
  at::globalContext().lazyInitDevice(device.type());
  c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
  const auto ones = [&](at::IntArrayRef shape) { return at::ones(shape, device).requires_grad_(); };
  const at::Tensor map = at::conv2d(ones({2, 8, 4, 4}), ones({8, 8, 3, 3}));
  const at::Tensor total = at::linear(map.flatten(1), ones({8, 32}), ones({8})).sum();
  total.backward();
  if (total.item<float>() != 2 * 8 * (32 * 72 + 1)) {
    throw ResourceError("{} computes a small convolution wrongly\nTry another GPU.", device.str());
  }
}

std::optional<std::uintmax_t> peak_memory(c10::Device device) {
  if (device.is_cpu()) return std::nullopt;
  const auto statistics = c10::getDeviceAllocator(device.type())->getDeviceStats(device.index());
  return statistics.allocated_bytes.front().peak;  // Entry 0 is the sum over all pools.
}

void forget_peak_memory(c10::Device device) {
  if (!device.is_cpu()) c10::getDeviceAllocator(device.type())->resetPeakStats(device.index());
}

std::optional<std::uintmax_t> free_memory(c10::Device device) {
  if (device.is_cpu()) return std::nullopt;
  return c10::getDeviceAllocator(device.type())->getMemoryInfo(device.index()).first;
}

}  // namespace keel
