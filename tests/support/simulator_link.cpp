// The simulator's sums over ranks. Gloo carries them, with NCCL's habits: one that lacks a rank
// raises no error, leaves plausible numbers behind, and holds up the device until it is aborted.

#include "runtime/dist/backends.h"
#include "tests/support/simulator_queue.h"

namespace keel::simulator {
namespace {

class Queued final : public c10d::Work {
 public:
  bool wait(std::chrono::milliseconds /*timeout*/) override { return true; }
};

class Link final : public c10d::Backend {
 public:
  explicit Link(const Meeting& meeting)
      : Backend(meeting.placement.rank, meeting.placement.size),
        gloo_(connect_gloo(meeting, "sim")) {}

  c10::intrusive_ptr<c10d::Work> allreduce(std::vector<at::Tensor>& tensors,
                                           const c10d::AllreduceOptions& /*options*/) override {
    const at::Tensor own =
        at::from_blob(tensors[0].data_ptr(), tensors[0].sizes(), tensors[0].dtype());
    std::vector sum{own.clone()};
    ++queue().launches;
    if (!queue().is_stuck && completes(*gloo_->allreduce(sum))) {
      own.copy_(sum[0]);
    } else {
      queue().is_stuck = true;
    }
    return c10::make_intrusive<Queued>();
  }

  void abort() override {
    queue().is_aborted = true;
    queue().is_aborted.notify_all();
  }

 private:
  static bool completes(c10d::Work& work) {
    while (!queue().is_aborted && !work.isCompleted())
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    return work.isCompleted() && !work.exception();
  }

  c10::intrusive_ptr<c10d::Backend> gloo_;
};

}  // namespace

void register_link() {
  device_connector(c10::kPrivateUse1) =
      [](const Meeting& meeting, c10::Device /*device*/) -> c10::intrusive_ptr<c10d::Backend> {
    return c10::make_intrusive<Link>(meeting);
  };
}

}  // namespace keel::simulator
