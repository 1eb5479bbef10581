#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

namespace keel {

struct ProcessSettings {
  int threads = 1;
  bool deterministic = false;
  bool cudnn_benchmark = false;
  /// If unset, TF32 is as in PyTorch: on for convolutions, and off for matrix products.
  std::optional<bool> tf32{};
  /// Once installed, it stays for the life of the process.
  bool caching_allocator = false;

  bool operator==(const ProcessSettings&) const = default;
};

/// What LibTorch and the system keep for the whole process. The host program owns the one
/// instance, and nothing else in Keel changes these things.
class Process {
 public:
  using Claim = std::shared_ptr<const ProcessSettings>;

  /// `none` is for a host that has not asked for any change.
  enum class Access : std::uint8_t { full, none };

  explicit Process(Access access = Access::full);
  bool may_change() const { return access_ == Access::full; }

  /// The CPUs for one of `sharers` processes on this machine.
  int cpus(int sharers) const;
  /// Compute threads for one of `sharers` processes: no more than the physical cores or
  /// OMP_NUM_THREADS allow.
  int default_threads(int sharers) const;

  /// Applies `settings`, and keeps them while the claim lives. Throws InputError if a live claim
  /// has other settings. With Access::none, it claims the settings that this thread finds.
  Claim claim(const ProcessSettings& settings);

  /// Whether the host has made a Process with full access, and so lets Keel set up other libraries
  /// too.
  static bool is_keels();

  /// Makes SIGINT, SIGTERM and SIGUSR1 ask for a stop. A second SIGINT ends the process at once.
  static void stop_on_signals();
  /// The signal that asked for a stop, or 0.
  static int stop_signal();

 private:
  Access access_;
  int cpus_;
  int library_threads_;
  std::mutex mutex_;
  std::weak_ptr<const ProcessSettings> active_;
};

}  // namespace keel
