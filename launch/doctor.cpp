#include <unistd.h>

#include <torch/version.h>

#include "launch/commands.h"
#include "models/ops/norm/batch_norm.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/device/compute.h"
#include "runtime/device/cpu.h"
#include "runtime/device/preflight.h"
#include "runtime/device/trials.h"
#include "runtime/dist/network.h"
#include "runtime/session/agreement.h"

namespace keel {
namespace {

constexpr std::int64_t kTestValues = 1 << 22;

std::string row(std::string_view name, const std::string& value) {
  return fmt::format("  {:<12}{}\n", name, printable(value));
}

std::string cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string describe_cuda() {
  const CudaSurvey cuda = survey_cuda();
  std::string text = row("GPU cards", std::to_string(count_nvidia_cards()));
  if (!cuda.built) return text + row("CUDA", "not in this build");
  text += row("driver", cuda.driver == 0 ? "none" : "for CUDA " + cuda_version(cuda.driver));
  text +=
      row("CUDA", cuda_version(cuda.runtime)) + row("cuDNN", cuda.cudnn) + row("NCCL", cuda.nccl);
  for (int i = 0; const Gpu& gpu : cuda.gpus) {
    text += row(fmt::format("cuda:{}", i++),
                fmt::format("{}, compute capability {}.{}, {}", gpu.name, gpu.capability / 10,
                            gpu.capability % 10, format_bytes(gpu.memory)));
  }
  return text;
}

std::string describe_machine(fs::path folder) {
  const auto memory = [](int pages) {
    return format_bytes(sysconf(pages) * sysconf(_SC_PAGESIZE));
  };
  folder = fs::weakly_canonical(fs::absolute(folder));
  while (!fs::exists(folder)) folder = folder.parent_path();
  return printable(host_name()) + "\n" + row("LibTorch", TORCH_VERSION) +
         row("CPU", fmt::format("{} usable, {} bf16", available_cpus(),
                                cpu_has_bf16() ? "with" : "without")) +
         row("memory",
             fmt::format("{} free of {}", memory(_SC_AVPHYS_PAGES), memory(_SC_PHYS_PAGES))) +
         row("disk",
             fmt::format("{} free in {}{}", format_bytes(fs::space(folder).available),
                         folder.string(),
                         access(folder.c_str(), W_OK) == 0 ? "" : ", which is not writable")) +
         describe_cuda();
}

std::string test_all_reduce(ProcessGroup& group, c10::Device device) {
  double seconds = 0;
  for (int round = 0; round < 2; ++round) {  // Round 0 also sets up the connections.
    const at::Tensor values =
        at::full({kTestValues}, group.rank() + 1, at::device(device).dtype(at::kFloat));
    const Stopwatch clock;
    group.sum(values);
    const bool right = values.eq(group.size() * (group.size() + 1) / 2).all().item<bool>();
    seconds = clock.seconds();
    if (!right) throw ResourceError("the test all-reduce gave wrong sums on {}", device.str());
  }
  return fmt::format("all-reduce of {} took {:.1f} ms", format_bytes(4 * kTestValues),
                     1000 * seconds);
}

// Fails if Keel's own kernels do not work on the device. A run would go on without them, slowly.
void require_own_kernels(c10::Device device) {
  if (device.is_cpu()) return;
  for (const c10::ScalarType dtype : {at::kFloat, fastest_precision(device)}) {
    if (can_fuse_on_device(at::empty({1, 64, 1, 1}, at::device(device).dtype(dtype)))) continue;
    throw ResourceError("{}\nTORCH_CUDA_ARCH_LIST sets the GPUs that Keel's kernels are built for.",
                        fmt::join(take_failed_trials(), "\n"));
  }
}

void print_from_all(const std::string& text, ProcessGroup& group) {
  for (const Json& part : group.gather(text)) {
    if (group.is_leader()) fmt::print("{}", part.get<std::string>());
  }
  std::fflush(stdout);
}

}  // namespace

void doctor(const Node& settings, const Host& host) {
  const Options options(settings);
  const Placement& place = host.group.placement();
  const fs::path folder = options.get_or<std::string>("work_dir", ".");
  print_from_all(place.local_rank == 0 ? describe_machine(folder) : "", host.group);

  const c10::Device device = choose_device(options.section("runtime"), place.local_rank, host.log);
  require_same_compute({.device = device}, host.group);
  warm_up(device);
  require_own_kernels(device);
  host.group.attach(device);
  const auto free = free_memory(device);
  print_from_all(fmt::format("rank {} works on {}{}; {}\n", place.rank, device.str(),
                             free ? fmt::format(", with {} free", format_bytes(*free)) : "",
                             test_all_reduce(host.group, device)),
                 host.group);
}

}  // namespace keel
