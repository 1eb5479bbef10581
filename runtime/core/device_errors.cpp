#include "runtime/core/device_errors.h"

#include <algorithm>
#include <vector>

#include <spdlog/fmt/fmt.h>

namespace keel {
namespace {

struct Explanation {
  std::vector<std::string_view> signs;
  std::string_view text;
};

constexpr std::string_view kLessMemory =
    "Lower batch_size and keep the total with runtime.global_batch_size, use --amp, or end other "
    "programs on the GPU (see nvidia-smi).";

const std::vector<Explanation>& explanations() {
  static const std::vector<Explanation> all{
      {{"unsupported display driver / cuda driver combination", "forward compatibility was"},
       "The driver's kernel module and the libcuda.so that was loaded do not match. Reboot if the "
       "driver was updated, and take any cuda/compat folder out of LD_LIBRARY_PATH."},
      {{"driver version is insufficient", "NVIDIA driver on your system is too old"},
       "The driver is older than this build's CUDA. Update it, or build against a LibTorch for an "
       "older CUDA; trainer doctor shows both versions."},
      {{"CUDA driver is a stub library"},
       "The libcuda.so that was loaded is the toolkit's stub. Take the stubs folder out of "
       "LD_LIBRARY_PATH."},
      {{"system not yet initialized"},
       "The GPUs are not ready. On a machine with NVSwitch, start nvidia-fabricmanager."},
      {{"no kernel image is available"},
       "This build has no code for this GPU. Its LibTorch and its TORCH_CUDA_ARCH_LIST must "
       "support "
       "the compute capability that trainer doctor shows."},
      {{"CUDNN_STATUS_NOT_INITIALIZED", "CUBLAS_STATUS_NOT_INITIALIZED"},
       "The library could not start: the GPU's memory is full, or the library does not fit the "
       "driver. {}"},
      {{"valid cuDNN algorithm", "unable to find an engine to execute"},
       "This nearly always means that the GPU is out of memory, with none left for cuDNN to work "
       "in. {}"},
      {{"CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED"},
       "The GPU is out of memory. {}"},
      {{"busy or unavailable"},
       "Another process holds the GPU in exclusive mode. End it, or choose another GPU with "
       "CUDA_VISIBLE_DEVICES."},
      {{"Duplicate GPU detected", "Multiple Ranks are using the same GPU"},
       "Two ranks share one GPU. Start at most one process for each GPU."},
      {{"uncorrectable ECC error", "uncorrectable NVLink error"},
       "The GPU is faulty. Resume on another one."},
      {{"ncclSystemError", "ncclInternalError"},
       "NCCL could not reach the other GPUs. NCCL_DEBUG=INFO says why; the usual cures are "
       "NCCL_SOCKET_IFNAME and a larger /dev/shm."}};
  return all;
}

}  // namespace

std::string explain_device_error(std::string_view text) {
  const auto appears = [&](std::string_view sign) { return text.find(sign) != std::string::npos; };
  for (const Explanation& explanation : explanations()) {
    if (std::ranges::any_of(explanation.signs, appears)) {
      return fmt::format(fmt::runtime(explanation.text), kLessMemory);
    }
  }
  return {};
}

bool tells_of_no_memory(std::string_view text) {
  return text.find("can't allocate memory") != std::string::npos ||
         explain_device_error(text).find("out of memory") != std::string::npos;
}

}  // namespace keel
