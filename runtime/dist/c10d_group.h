#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "runtime/dist/watchdog.h"

namespace keel {

/// A job on c10d: Gloo carries what is on the host, and NCCL what is on a GPU.
class C10dGroup final : public ProcessGroup {
 public:
  C10dGroup(Job job, const Meeting& meeting, Watchdog& watchdog, Progress& progress);

  void attach(c10::Device device) override;
  Pending start_sum(const at::Tensor& tensor) override;
  std::vector<Json> gather(const Json& value) override;
  void broadcast(std::string& bytes, int source) override;
  void check() const override { watchdog_.check(); }

  /// Waits for every rank to have done its work, and closes the connections between GPUs.
  void leave();

 private:
  using Work = c10::intrusive_ptr<c10d::Work>;

  /// Calls c10d, and turns a failure into the fault behind it.
  auto talk(const auto& call);
  Work start(const auto& call);
  void await(const Work& work);
  /// Each rank's bytes, padded or cut to `length`.
  std::vector<at::Tensor> exchange(std::vector<std::uint8_t> bytes, std::int64_t length);

  Job job_;
  c10::intrusive_ptr<c10d::Store> store_;
  Watchdog& watchdog_;
  Progress& progress_;
  c10::intrusive_ptr<c10d::Backend> gloo_;
  c10::intrusive_ptr<c10d::Backend> nccl_;
};

}  // namespace keel
