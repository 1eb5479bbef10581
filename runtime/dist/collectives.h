#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "runtime/dist/process_group.h"

namespace keel {

/// A group on c10d's backends: one carries what is on the host, and another what is on a GPU.
class Collectives : public ProcessGroup {
 public:
  using Backend = c10::intrusive_ptr<c10d::Backend>;

  explicit Collectives(const Placement& placement, Backend on_host = {}, Backend on_gpu = {})
      : ProcessGroup(placement), on_host_(std::move(on_host)), on_gpu_(std::move(on_gpu)) {}

  Pending start_sum(const at::Tensor& tensor) final;
  std::vector<Json> gather(const Json& value) final;
  void broadcast(std::string& bytes, int source) final;

 protected:
  using Work = c10::intrusive_ptr<c10d::Work>;

  /// Calls c10d, and turns a failure into the fault behind it.
  auto talk(const auto& call) {
    try {
      return call();
    } catch (const std::exception& exception) {
      if (const Error own = as_error(exception); own.fault() != Fault::internal) throw Error(own);
      throw explain(std::string(plain_message(exception)));
    }
  }

  virtual Error explain(const std::string& failure);
  virtual Work start(const std::function<Work()>& call) { return talk(call); }
  /// Blocks the host.
  virtual void await(const Work& work);

  Backend& on_host() { return on_host_; }
  Backend& on_gpu() { return on_gpu_; }

 private:
  /// Each rank's bytes, padded or cut to `length`.
  std::vector<at::Tensor> exchange(std::vector<std::uint8_t> bytes, std::int64_t length);

  Backend on_host_;
  Backend on_gpu_;
};

}  // namespace keel
