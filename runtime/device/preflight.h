#pragma once

#include <optional>
#include <string>

#include <c10/core/Device.h>

#include "runtime/core/files.h"
#include "runtime/core/log.h"
#include "runtime/device/cuda.h"

namespace keel {

/// How many NVIDIA GPUs are plugged in, whether or not a driver serves them.
int count_nvidia_cards(const fs::path& pci_devices = "/sys/bus/pci/devices");

/// The device of a process, when "cuda" or "auto" is wanted. "auto" takes the CPU only if there is
/// no GPU to use: a GPU whose driver is missing or broken is a ResourceError either way.
c10::Device choose_gpu_or_cpu(const std::string& wanted, const CudaSurvey& survey, int cards,
                              int local_rank, Log& log);

/// Makes `device` this thread's own, and runs a tiny network forward and backward on it. That shows
/// a broken installation at once, and creates the cuDNN and cuBLAS handles of both passes while
/// memory is still free.
void warm_up(c10::Device device);

/// The most memory that tensors have taken on an accelerator, in bytes. Nothing for the CPU.
std::optional<std::uintmax_t> peak_memory(c10::Device device);
void forget_peak_memory(c10::Device device);
/// The bytes that no process holds there. Nothing for the CPU.
std::optional<std::uintmax_t> free_memory(c10::Device device);

}  // namespace keel
